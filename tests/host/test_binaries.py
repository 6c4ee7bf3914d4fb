import asyncio

import pytest

from multikueue.host import binaries
from multikueue.host.binaries import binary
from multikueue.model.errors import Problem


def program(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).touch(0o755)
    return folder / name


@pytest.fixture(autouse=True)
def installs(tmp_path, monkeypatch):
    """A machine with no binaries, and the bundles that were downloaded to it."""
    installed = []

    async def install(bundle, prefix, cache):
        await asyncio.sleep(0)
        program(prefix / "bin", bundle.name)
        installed.append(bundle.name)

    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setattr(binaries, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(binaries, "_install", install)
    return installed


async def test_kubebuilder_assets_come_before_the_path(tmp_path, monkeypatch, installs):
    on_path, asset = program(tmp_path / "path", "etcd"), program(tmp_path / "assets", "etcd")
    assert await binary("etcd") == on_path
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(asset.parent))
    assert await binary("etcd") == asset
    assert installs == []


async def test_kubectl_comes_from_beside_the_api_server(tmp_path, monkeypatch):
    program(tmp_path / "path", "kubectl")
    assert (await binary("kubectl")).is_relative_to(tmp_path / "cache")
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "assets"))
    program(tmp_path / "assets", "kube-apiserver")
    beside = program(tmp_path / "assets", "kubectl")
    assert await binary("kubectl") == beside


async def test_callers_at_once_download_etcd_once_and_kubernetes_not_at_all(installs):
    assert len(set(await asyncio.gather(*(binary("etcd") for _ in range(3))))) == 1
    assert installs == ["etcd"]


async def test_a_failed_download_says_what_to_do_and_is_done_afresh(tmp_path, monkeypatch):
    async def cut_off(bundle, prefix, cache):
        program(prefix / "bin", "half")
        raise OSError("connection\nreset")

    with monkeypatch.context() as patch:
        patch.setattr(binaries, "_install", cut_off)
        with pytest.raises(Problem, match=r"\(connection reset\); put its binaries on PATH"):
            await binary("etcd")
    assert [path.name for path in (await binary("etcd")).parent.iterdir()] == ["etcd"]
