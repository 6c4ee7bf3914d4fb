import gzip
import io
import json
from pathlib import Path

import pytest

from multikueue.model.access.tokens import TOKEN
from multikueue.model.resources import CONFIG_MAP, JOB
from multikueue.store.backup import write_backup
from tests.api.builders import config_map
from tests.auth.callers import token_in
from tests.support.kubectl import Kubectl
from tests.support.names import unique
from tests.support.stores import connected
from tests.support.waiting import until

UNKNOWN = "401 the token is not one of this hub's, or was revoked"


async def test_a_token_is_issued_as_a_kubeconfig_listed_and_revoked(cli, ns):
    name = unique("team")
    code, out, err = await cli.run(
        *("token", "create", name, "--role=submitter", "-n", ns, "-n", "later", "--output=team")
    )
    assert (code, out) == (0, "") and "no namespace later yet" in err
    assert Path("team").stat().st_mode & 0o777 == 0o600
    kubectl = Kubectl(Path("team").absolute())
    assert f"in {ns} namespace" in (await kubectl.run("get", "jobs"))[2]

    [row] = (line for line in (await cli("token", "list")).splitlines() if f"{name} " in line)
    assert row.split()[1] == "submitter" and row.endswith(f"{ns}, later")
    assert "exists; revoke it" in await cli.fails("token", "create", name, "--role=admin")

    pasted = token_in(Path("team").read_text())
    assert await cli("token", "revoke", pasted) == f"token/{name} revoked\n"
    assert "was revoked" in await cli.fails("get", "--kubeconfig=team")
    assert await cli.fails("token", "revoke", pasted) == (
        f"no token is named {name}; `multikueue token list` shows them"
    )


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--role=viewer", "needs --namespace NAME, or --all-namespaces"),
        ("--role=admin -n one", "an admin is one in every namespace"),
        ("--role=viewer -n Upper", "cannot be the name of a namespace"),
        ("--role=viewer -A --expires=soon", "--expires: 'soon' is not a duration"),
        ("--role=viewer -A --expires=0", "between 1s and 3650d"),
        ("--role=viewer -A --expires=999999999d", "between 1s and 3650d"),
        ("--role=viewer -A --server=hub:8443", "must start with https://"),
        ("--role=viewer -A --output=.", ". exists"),
        ("--role=viewer -A --output=no/such/file", "cannot write"),
    ],
)
async def test_a_mistake_makes_no_token(cli, hub, flags, complaint):
    assert complaint in await cli.fails("token", "create", "mistake", *flags.split())
    assert await hub.client.find(TOKEN.path(name="mistake")) is None


async def test_the_api_checks_a_token_too(callers):
    admin, viewer = callers.admin(), {"role": "viewer", "namespaces": ["a"]}
    for field, name, fields in (
        ("metadata.name", "admin", {"spec": viewer}),
        ("spec.role", "t", {}),
        ("spec.role", "t", {"spec": {"role": "owner"}}),
        ("spec", "t", {"spec": {"role": "viewer"}}),
        ("spec", "t", {"spec": viewer | {"namespace": "b"}}),
        ("spec.lifetime", "t", {"spec": viewer | {"lifetime": "long"}}),
        ("role", "t", {"role": "viewer"}),
    ):
        answer = await admin("POST", TOKEN.path(), {"metadata": {"name": name}} | fields)
        assert answer.field == field
    wanted = {"metadata": {"name": "t"}, "spec": viewer}
    assert (await admin("POST", TOKEN.path(), wanted, dryRun="All")).body["status"].keys() == {
        "expiresAt"
    }


async def test_a_backup_has_its_digest_and_nothing_has_the_token(callers, hub, store, ns):
    viewer, file = await callers.new("viewer", ns), io.BytesIO()
    async with connected(store) as etcd:
        await write_backup(etcd, file)
    backup, served = gzip.decompress(file.getvalue()).decode(), await hub.client.get(viewer.path)
    [line] = (each for each in backup.splitlines() if served["metadata"]["uid"] in each)
    digest = json.loads(line)["value"]["record"]["sha256"]
    assert viewer.token[-30:] not in backup + str(served) and digest not in str(served)
    for other in (viewer.token[:-1], viewer.token + "a", viewer.token[:-43] + digest):
        assert await callers.bearing(other).who() == UNKNOWN


async def test_a_standby_leaves_a_token_that_it_does_not_know_to_the_leader(callers, hub, standby):
    """It may be one that the standby has not heard of yet."""
    path = f"/apis/{unique('asked')}"
    assert (await callers.bearing("mkt_new_secret", at=standby)("POST", path)).code == 401
    await until(lambda: path in hub.process.log.read_text())
    assert path not in standby.process.log.read_text()


async def test_revoking_ends_watches_on_every_replica(callers, hub, standby, ns):
    direct = await callers.new("viewer", ns)
    proxied = callers.bearing(direct.token, at=standby)
    await until(lambda: answers(proxied, "/metrics", 200))
    async with direct.watch(JOB.path(ns)) as one, proxied.watch(JOB.path()) as other:
        await hub.client.delete(direct.path)
        assert (await one(), await other()) == (None, None)
    assert (await direct.who(), await proxied.who()) == (UNKNOWN, UNKNOWN)
    await until(lambda: answers(proxied, "/metrics", 401))

    await callers.new("viewer", ns, name=direct.name.removeprefix("token:"))
    assert await direct.who() == UNKNOWN


async def answers(caller, path, code):
    return (await caller("GET", path)).code == code


async def test_expiry_ends_a_watch(callers, cli, ns):
    async def watched_to_its_end():
        viewer = await callers.new("viewer", ns, lifetime="1s")
        async with viewer.watch(JOB.path(ns)) as following:  # on a slow machine, too late
            assert await following() is None
        return viewer

    assert "401 the token expired at" in await (await until(watched_to_its_end)).who()
    assert "(expired)" in await cli("token", "list")


async def test_a_write_whose_body_comes_after_the_revocation_is_refused(callers, hub, ns):
    submitter, body = await callers.new("submitter", ns), json.dumps(config_map(ns, "late"))

    async def slowly():
        yield body[:1].encode()
        assert await submitter.who() == submitter.name
        await hub.client.delete(submitter.path)
        yield body[1:].encode()

    headers = {"Content-Type": "application/json"}
    async with submitter.session.post(CONFIG_MAP.path(ns), data=slowly(), headers=headers) as sent:
        assert sent.status == 401
    assert await hub.client.items(CONFIG_MAP.path(ns)) == []


async def test_the_admins_token_is_replaced_on_every_replica(callers, cli, standby, replicas, ns):
    old, viewer = callers.admin(at=standby), await callers.new("viewer", ns)
    assert "nothing was changed" in await cli.fails("token", "revoke", "admin")
    async with old.watch(JOB.path(ns)) as following:
        await cli("token", "revoke", "admin", "--yes")
        assert await following() is None
    assert await old.who() == UNKNOWN
    new = callers.admin(at=standby)
    await until(lambda: token_in(standby.kubeconfig.read_text()) == new.token)
    assert (await new.who(), await viewer.who()) == ("admin", viewer.name)
    assert [(await each("GET", "/metrics")).code for each in (old, new)] == [401, 200]


async def test_a_new_leader_knows_the_tokens_and_the_revocations(callers, hub, standby, ns):
    kept, revoked = [await callers.new("viewer", ns, at=standby) for _ in range(2)]
    await hub.client.delete(revoked.path)
    await hub.process.stop()
    try:
        assert (await kept.who(), await revoked.who()) == (kept.name, UNKNOWN)
    finally:
        await hub.process.start()
    restarted = callers.bearing(kept.token, at=hub)
    assert (await restarted("GET", "/metrics")).code == 200
