import time

import pytest

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.model.access.tokens import TOKEN, has_expired
from multikueue.model.resources import CONFIG_MAP
from multikueue.sandbox import launchers
from multikueue.sandbox.replicas import etcd_flags
from tests.api.http import Http
from tests.hub.builders import manifest
from tests.support.commands import multikueue
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace
from tests.support.waiting import until


@pytest.mark.long
async def test_a_backup_of_replicas_comes_up_as_a_restored_hub(cluster, replicas, tmp_path):
    old, file, folder = await replicas.leader(), tmp_path / "backup", tmp_path / "hub"
    path = CONFIG_MAP.path(await new_namespace(old.client))
    kept = await old.client.create(path, manifest(CONFIG_MAP, "kept"))
    spec = {"role": "viewer", "namespaces": ["*"], "lifetime": "1h"}
    await old.client.create(TOKEN.path(), {"metadata": {"name": "monitor"}, "spec": spec})
    brief = {"metadata": {"name": "brief"}, "spec": spec | {"lifetime": "1s"}}
    brief = await old.client.create(TOKEN.path(), brief)
    code, out, err = await multikueue("backup", file, *etcd_flags(cluster.endpoint))
    assert (code, err, file.stat().st_mode & 0o777) == (0, "", 0o600)
    lost = await old.client.create(path, manifest(CONFIG_MAP, "lost"))

    await until(lambda: has_expired(brief, time.time()))
    code, out, err = await multikueue("restore", file, "--data-dir", folder)
    assert (code, err) == (0, "") and "will start paused" in out
    assert "multikueue token create monitor --role viewer -n '*' --expires 1h" in out
    assert "brief" not in out
    async with launchers.hub(folder) as new, (http := Http(new.kubeconfig)).session:
        former = Kubectl(old.kubeconfig)
        assert "logged in" in await former.fails("--server", new.client.server, "get", "fleets")
        assert await new.client.items(TOKEN.path()) == []
        fleet = await Kubectl(new.kubeconfig).json("get", "fleets")
        assert fleet["items"] == [await new.client.get(FLEET.path(name=FLEET_NAME))]
        assert fleet["items"][0]["spec"] == {"restored": True}
        assert await new.client.items(path) == [kept]
        for held in (kept, lost):
            version = held["metadata"]["resourceVersion"]
            async with http.watch(path, resourceVersion=version) as following:
                assert (await following())[1]["code"] == 410

        code, _, err = await multikueue("restore", file, "--data-dir", folder)
        assert code == 1 and "already holds a hub's data" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("backup {tmp}/out", "pass either --etcd, or --data-dir"),
        ("backup {tmp}/out --data-dir {tmp}/typo", "no hub has run its own etcd in"),
        ("restore {tmp} --data-dir {tmp}/hub", "is not a plain file"),
        ("hub --data-dir {tmp}/hub --etcd-quota 8", "is not between 4Mi and 1Ti"),
        ("hub --data-dir {tmp}/hub --peer-host 127.0.0.1:8443", "leave any port out"),
    ],
)
async def test_a_wrong_command_says_why_and_makes_nothing(tmp_path, words, message):
    code, _, err = await multikueue(*(word.format(tmp=tmp_path) for word in words.split()))
    assert code == 1 and message in err
    assert not list(tmp_path.iterdir())
