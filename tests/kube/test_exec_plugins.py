import asyncio
import base64
import json
import time
from types import SimpleNamespace

import psutil
import pytest
import yaml

from multikueue.kube.access.kubeconfig import from_file, from_untrusted
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem
from tests.support.exec_plugin import V1, V1BETA1, Plugin
from tests.support.waiting import until


@pytest.fixture
def plugin(bare_plane, tmp_path):
    plugin = Plugin(tmp_path, bare_plane.kubeconfig)
    plugin.answer(plugin.admin_token)
    return plugin


@pytest.fixture
def clock(monkeypatch):
    """Set `ahead` to move the renewal's time on."""
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead)
    monkeypatch.setattr("multikueue.kube.access.renewal.time", clock)
    return clock


@pytest.mark.parametrize("version", [V1, V1BETA1])
async def test_a_plugin_gets_its_arguments_variables_and_cluster(bare_plane, tmp_path, version):
    env = [{"name": "PROFILE", "value": "research"}]
    spec = {"args": ["get-token", "a b"], "env": env, "provideClusterInfo": True}
    plugin = Plugin(tmp_path, bare_plane.kubeconfig, version, **spec)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "gpus"}}
    plugin.document["clusters"][0]["cluster"]["extensions"] = [extension]
    plugin.save()
    plugin.answer(plugin.admin_token, seconds=900)
    async with KubeClient(from_file(plugin.kubeconfig)) as client:
        await client.get("/api")
        await client.get("/api")

    [(_, info, arguments, profile)] = plugin.runs
    assert (arguments, profile) == ("get-token a b", "research")
    cluster = {
        "server": client.server,
        "certificate-authority-data": base64.b64encode(bare_plane.authority.pem).decode(),
        "config": {"audience": "gpus"},
    }
    asked = {"interactive": False, "cluster": cluster}
    assert json.loads(info) == {"apiVersion": version, "kind": "ExecCredential", "spec": asked}


async def test_null_arguments_and_variables_are_none_as_the_clouds_write_them(bare_plane, tmp_path):
    spec = {"args": None, "env": None, "interactiveMode": "IfAvailable", "installHint": "Install"}
    plugin = Plugin(tmp_path, bare_plane.kubeconfig, **spec)
    plugin.answer("token")
    await from_file(plugin.kubeconfig).load()
    assert json.loads(plugin.runs[0][1])["spec"] == {"interactive": False}


async def test_requests_go_on_while_a_token_is_renewed_and_wait_once_it_has_expired(plugin, clock):
    plugin.answer("old", seconds=1000)
    kubeconfig = from_file(plugin.kubeconfig)
    async with KubeClient(kubeconfig):
        plugin.write("hold")
        plugin.answer("new", seconds=5000)
        clock.ahead = 900
        assert await kubeconfig.authorization() == "Bearer old"
        await until(lambda: len(plugin.runs) == 2)

        clock.ahead = 1001
        waiting = asyncio.gather(*(kubeconfig.authorization() for _ in range(20)))
        await asyncio.sleep(0)
        (plugin.folder / "hold").unlink()
        assert set(await waiting) == {"Bearer new"}
    assert len(plugin.runs) == 2


async def test_a_failed_renewal_is_an_error_only_once_the_token_has_expired(plugin, clock, caplog):
    plugin.answer("old", seconds=1000)
    kubeconfig = from_file(plugin.kubeconfig)
    async with KubeClient(kubeconfig):
        plugin.write("fault", "please sign in\n")
        clock.ahead = 900
        await kubeconfig.authorization()
        await until(lambda: "please sign in" in caplog.text)
        assert await kubeconfig.authorization() == "Bearer old"

        clock.ahead = 1001
        with pytest.raises(Problem, match=r"plugin \./plugin exited with 3: please sign in$"):
            await kubeconfig.authorization()


async def test_many_requests_that_get_a_401_share_one_run(plugin):
    plugin.answer("revoked", seconds=1000, once=True)
    async with KubeClient(from_file(plugin.kubeconfig)) as client:
        await asyncio.gather(*(client.get("/api") for _ in range(20)))
    assert len(plugin.runs) == 2


async def test_connecting_again_keeps_a_good_token(plugin):
    kubeconfig = from_file(plugin.kubeconfig)
    for _ in range(2):
        async with KubeClient(kubeconfig) as client:
            await client.get("/api")
    assert len(plugin.runs) == 1


async def test_one_that_hangs_is_ended(plugin, monkeypatch):
    monkeypatch.setattr("multikueue.kube.access.exec_plugin._RUN_SECONDS", 0.2)
    plugin.write("hold")
    with pytest.raises(Problem, match=r"gave no answer in 0\.2 s"):
        await from_file(plugin.kubeconfig).load()
    assert not any(psutil.pid_exists(int(pid)) for pid, *_ in plugin.runs)


async def test_one_that_is_no_longer_awaited_is_ended(plugin):
    plugin.write("hold")
    connecting = asyncio.create_task(KubeClient(from_file(plugin.kubeconfig)).__aenter__())
    [(pid, *_)] = await until(lambda: plugin.runs)
    connecting.cancel()
    await asyncio.wait([connecting])
    assert not psutil.pid_exists(int(pid))


@pytest.mark.parametrize(
    ("spec", "output", "cause"),
    [
        ({"command": "./gone", "installHint": "Install\nit"}, {}, "cannot be run: .*; Install it"),
        ({"interactiveMode": "Always"}, {}, "needs a terminal"),
        ({"apiVersion": "client.authentication.k8s.io/v1alpha1"}, {}, r"exec\.apiVersion"),
        ({}, {"apiVersion": V1BETA1}, "did not answer in client.authentication.k8s.io/v1;"),
        ({}, {"kind": "hunter2"}, "did not print an ExecCredential"),
        ({}, {"status": {"token": "hunter2\nHost: a"}}, "did not print an ExecCredential"),
        ({}, {"status": {"clientKeyData": "hunter2"}}, "neither a token nor a certificate"),
    ],
)
async def test_a_fault_is_named_without_the_output(bare_plane, tmp_path, spec, output, cause):
    plugin = Plugin(tmp_path, bare_plane.kubeconfig, **spec)
    good = {"apiVersion": V1, "kind": "ExecCredential", "status": {"token": "hunter2"}}
    plugin.write("answer", json.dumps(good | output))
    with pytest.raises(Problem, match=cause) as raised:
        await from_file(plugin.kubeconfig).load()
    assert "hunter2" not in str(raised.value)


async def test_empty_fields_in_a_secret_are_not_acted_on(bare_plane):
    document = yaml.safe_load(bare_plane.kubeconfig.read_bytes())
    document["users"][0]["user"] |= {"exec": {}, "auth-provider": None, "client-certificate": ""}
    async with KubeClient(from_untrusted("Secret", json.dumps(document).encode())) as client:
        assert await client.get("/api")
