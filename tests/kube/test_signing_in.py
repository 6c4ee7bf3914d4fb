"""Each way to sign in, held to what kubectl sends for the same kubeconfig."""

import asyncio
import base64
import json
import os
import ssl
import time
from asyncio.subprocess import DEVNULL
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from multikueue.host.binaries import binary
from multikueue.host.certificates import Authority, server_context
from multikueue.host.ports import LOOPBACK
from multikueue.kube.access.credentials import basic
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError, Problem
from tests.support.exec_plugin import V1BETA1

CA = {"certificate-authority": "ca.crt"}
TOKEN = {"token": "inline"}
PAIR = {"client-certificate": "team.crt", "client-key": "team.key"}
NAMED = "hub.invalid"


def id_token(seconds):
    claims = json.dumps({"exp": int(time.time()) + seconds, "sub": "???>>>"}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


FRESH, RENEWED, EXPIRED = id_token(9000), id_token(9900), id_token(-60)


def plugin(answer):
    return {"exec": {"apiVersion": V1BETA1, "command": "/bin/cat", "args": [answer]}}


def oidc(token, issuer="https://issuer.invalid"):
    config = {"id-token": token, "refresh-token": "first", "idp-issuer-url": issuer}
    config |= {"client-id": "kubectl", "client-secret": "hu+sh"}
    config |= {"idp-certificate-authority": "ca.crt"}
    return {"auth-provider": {"name": "oidc", "config": config}}


@pytest.fixture
async def site(tmp_path, monkeypatch):
    """A server that notes who asks, and is also an issuer that takes a refresh token once."""
    monkeypatch.chdir(tmp_path)
    authority, seen, unused = Authority(tmp_path), [], {"first"}
    tls = server_context(authority.issue_server("server", [LOOPBACK, NAMED]))
    tls.load_verify_locations(authority.cert)
    tls.verify_mode = ssl.CERT_OPTIONAL
    pair = authority.issue_client("team")
    pems = {"clientCertificateData": pair.cert.read_text(), "clientKeyData": pair.key.read_text()}
    for name, status in {"token.json": {"token": "issued"}, "pair.json": pems}.items():
        answer = {"apiVersion": V1BETA1, "kind": "ExecCredential", "status": status}
        (tmp_path / name).write_text(json.dumps(answer))
    (tmp_path / "token").write_text("filed\n")

    async def answer(request):
        if request.path.endswith("openid-configuration"):
            return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})
        if request.path == "/token":
            if request.headers["Authorization"] != basic("kubectl", "hu%2Bsh"):
                raise web.HTTPUnauthorized
            if (given := (await request.post())["refresh_token"]) not in unused:
                raise web.HTTPBadRequest
            unused.remove(given)
            tokens = {"access_token": "a", "id_token": RENEWED, "refresh_token": "*sec\\ond"}
            return web.json_response(tokens)
        telling = ("Authorization", "Impersonate")
        who = sorted((k.lower(), v) for k, v in request.headers.items() if k.startswith(telling))
        seen.append((who, request.get_extra_info("peercert")))
        return web.json_response({}, status=401 if "refusing" in request.path else 200)

    def save(cluster, user):
        context = {"cluster": "a", "user": "a"}
        sections = {"cluster": {"server": url} | cluster, "user": user, "context": context}
        document = {f"{kind}s": [{"name": "a", kind: each}] for kind, each in sections.items()}
        text = yaml.safe_dump(document | {"current-context": "a"})
        (tmp_path / "config").write_text(f"# ours\n{text}")

    async with RawTestServer(answer) as plain:
        await (secure := RawTestServer(answer)).start_server(ssl=tls)
        async with secure:
            url = str(secure.make_url(""))
            yield SimpleNamespace(url=url, plain=str(plain.make_url("")), save=save, seen=seen)


async def ask():
    async with KubeClient(from_file("config")) as client:
        await client.get("/who")


async def ask_by_kubectl():
    argv = await binary("kubectl"), "--kubeconfig=config", "get", "--raw=/who"
    process = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=DEVNULL)
    return await process.wait() == 0


def inline(fields):
    encoded = {name: base64.encodebytes(Path(file).read_bytes()) for name, file in fields.items()}
    return {f"{name}-data": data.decode() for name, data in encoded.items()}


ACTING = {"as": "vision", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
ACCEPTED = {
    "a token file before a token": (CA, TOKEN | {"tokenFile": "token"}),
    "a token in place of a missing file": (CA, TOKEN | {"tokenFile": "absent"}),
    "a password": (CA, {"username": "team", "password": "p:é"}),
    "a certificate and a token": (CA, PAIR | TOKEN),
    "a plugin's token": (CA, plugin("token.json")),
    "a plugin's certificate": (CA, plugin("pair.json")),
    "a token before a plugin": (CA, TOKEN | plugin("token.json")),
    "a certificate before a plugin": (CA, PAIR | plugin("token.json")),
    "an ID token": (CA, oidc(FRESH)),
    "acting as another": (CA, TOKEN | ACTING),
    "no check of the server": ({"insecure-skip-tls-verify": True}, TOKEN),
    "another name for the server": (CA | {"tls-server-name": NAMED}, TOKEN),
    "nulls": (CA | {"proxy-url": None, "extensions": None}, TOKEN | {"exec": None}),
}
REFUSED = {
    "certificate verify failed": ({}, TOKEN),
    "Hostname mismatch": (CA | {"tls-server-name": "other.invalid"}, TOKEN),
    "remove its insecure-skip-tls-verify": (CA | {"insecure-skip-tls-verify": True}, TOKEN),
    "certificate-authority: cannot read": ({"certificate-authority": "absent"}, TOKEN),
    "bad certificate or key": (CA, PAIR | {"client-key": "server.key"}),
    "needs its client-key": (CA, {"client-certificate": "team.crt"}),
    "both a token and a username": (CA, TOKEN | {"username": "team"}),
    "cannot read its tokenFile": (CA, {"tokenFile": "absent"}),
    "needs `as`": (CA, TOKEN | {"as-groups": ["a"]}),
    "gke-gcloud-auth-plugin": (CA, {"auth-provider": {"name": "gcp"}}),
}


@pytest.mark.parametrize("case", ACCEPTED)
async def test_the_server_sees_the_user_that_it_sees_from_kubectl(site, case):
    site.save(*ACCEPTED[case])
    await ask()
    assert await ask_by_kubectl()
    ours, kubectls = site.seen
    assert ours == kubectls and any(ours)


@pytest.mark.parametrize("cause", REFUSED)
async def test_what_kubectl_refuses_is_refused_with_its_cause(site, cause):
    site.save(*REFUSED[cause])
    with pytest.raises(Problem, match=cause):
        await ask()
    assert not await ask_by_kubectl() and not site.seen


async def test_certificates_may_be_inline_in_lines_of_base64(site):
    site.save(inline(CA), inline(PAIR))
    await ask()
    assert await ask_by_kubectl() and site.seen[0] == site.seen[1] != ([], None)


async def test_no_credential_is_sent_without_tls(site):
    site.save({"server": site.plain}, TOKEN)
    await ask()
    assert await ask_by_kubectl() and site.seen == [([], None)] * 2


async def test_an_expired_id_token_is_renewed_for_kubectl_too(site, tmp_path):
    site.save(CA, oidc(EXPIRED, site.url))
    await ask()
    assert await ask_by_kubectl()
    assert site.seen == [([("authorization", f"Bearer {RENEWED}")], None)] * 2
    text = (tmp_path / "config").read_text()
    config = yaml.safe_load(text)["users"][0]["user"]["auth-provider"]["config"]
    assert text.startswith("# ours") and config["refresh-token"] == "*sec\\ond"

    site.save(CA, oidc(EXPIRED, site.url))
    with pytest.raises(Problem, match="answers 400; sign in again"):
        await ask()


async def test_an_issuer_is_sent_nothing_from_netrc(site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login team password private")
    monkeypatch.setenv("NETRC", "netrc")
    site.save(CA, oidc(EXPIRED, site.url))
    await ask()
    assert site.seen == [([("authorization", f"Bearer {RENEWED}")], None)]


@pytest.mark.parametrize("how", ["another context", "another server"])
async def test_a_refused_request_is_not_sent_on_to_another_cluster(site, tmp_path, how):
    """Rancher's clusters differ only in their paths, so TLS would not stop it."""
    site.save(CA | {"server": f"{site.url}/refusing"}, TOKEN)
    first = yaml.safe_load((tmp_path / "config").read_text())
    async with KubeClient(from_file("config")) as client:
        site.save(CA, {"token": "other"})
        if how == "another context":
            other = yaml.safe_load(Path("config").read_text().replace(": a\n", ": b\n"))
            both = {key: first[key] + other[key] for key in ("clusters", "users", "contexts")}
            Path("config").write_text(yaml.safe_dump(other | both))
        with pytest.raises(ApiError, match="401"):
            await client.delete("/job")
    assert site.seen == [([("authorization", "Bearer inline")], None)] * 2


async def test_it_may_come_through_a_pipe_or_have_a_colon_in_its_name(site, tmp_path):
    site.save(inline(CA), TOKEN)
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "wb") as pipe:
        pipe.write((tmp_path / "config").read_bytes())
        pipe.close()
        for path in (f"/dev/fd/{reading}", (tmp_path / "config").rename("arn:aws:eks")):
            kubeconfig = from_file(path)
            await kubeconfig.load()
            async with KubeClient(kubeconfig) as client:
                await client.get("/who")
    assert site.seen == [([("authorization", "Bearer inline")], None)] * 2


async def test_a_pod_signs_in_as_its_account_and_follows_its_token(site, tmp_path, monkeypatch):
    monkeypatch.setattr("multikueue.kube.access.kubeconfig.POD_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", "absent")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", LOOPBACK)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", site.url.rpartition(":")[2])
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    (tmp_path / "namespace").write_text("vision")
    async with KubeClient(from_file()) as client:
        await client.get("/who")
        (tmp_path / "token").write_text("next")
        later = SimpleNamespace(time=lambda: time.time() + 61)
        monkeypatch.setattr("multikueue.kube.access.renewal.time", later)
        await client.get("/who")
    assert [who[0][1] for who, _ in site.seen] == ["Bearer filed", "Bearer next"]
    assert client.kubeconfig.namespace == "vision"
