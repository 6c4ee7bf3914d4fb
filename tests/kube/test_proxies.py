"""A password in an address. Why a worker cannot be reached is logged, and told to every team."""

import asyncio

import pytest

from multikueue.host.kubeconfigs import kubeconfig_text
from multikueue.host.ports import LOOPBACK
from multikueue.kube.access.kubeconfig import from_untrusted
from multikueue.kube.access.proxies import proxy_for
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem

REFUSAL = b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n"


@pytest.mark.parametrize(
    ("field", "url", "answer", "said"),
    [
        ("proxy-url", "http://team:hush@{here}", REFUSAL, "its proxy answers 407"),
        ("proxy-url", "http://team:hush@{here}", b"SSH-2.0\r\n\r\n", "the answer is not HTTP"),
        ("proxy-url", "http://team:hush@{here}x", b"", "is not a valid http://"),
        ("proxy-url", "socks5://team:hush@{here}", b"", "proxy-url that starts with http://"),
        ("server", "https://team:hush@{here}", b"", "no user or password in its server"),
    ],
)
async def test_an_error_names_the_fault_and_not_the_password(field, url, answer, said):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, LOOPBACK, 0) as proxy:
        here = f"{LOOPBACK}:{proxy.sockets[0].getsockname()[1]}"
        cluster = {"server": f"https://{here}", field: url.format(here=here)}
        kubeconfig = from_untrusted("worker", kubeconfig_text("worker", cluster, "token"))
        with pytest.raises(Problem, match=said) as failure:
            async with KubeClient(kubeconfig) as client:
                await client.get("/api")
    assert "hush" not in str(failure.value)


@pytest.mark.parametrize(
    ("server", "is_proxied"),
    [
        ("https://api.example.org", True),
        ("https://192.0.2.1", True),
        ("http://api.example.org", False),
        ("https://127.0.0.1:6443", False),
        ("https://[::1]:6443", False),
        ("https://localhost:6443", False),
        ("https://10.96.0.1:443", False),
        ("https://gke.example.com:443/k8s/clusters/c-1", False),
        ("https://aks.example.net", False),
    ],
)
def test_the_environments_proxy_is_used_where_kubectl_uses_it(monkeypatch, server, is_proxied):
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8, .example.com,*.example.net")
    assert proxy_for(server) == ("http://proxy.invalid:3128" if is_proxied else None)
