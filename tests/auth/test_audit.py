import asyncio

from multikueue.model.resources import CONFIG_MAP, JOB, SECRET
from tests.api.builders import config_map, job, manifest
from tests.api.http import MERGE
from tests.auth.callers import tls_for
from tests.support import logs
from tests.support.waiting import until


def audited(replicas, namespace):
    text = "".join(hub.process.log.read_text() for hub in replicas.hubs)
    lines = logs.records("\n".join(line for line in text.splitlines() if namespace in line))
    return [line for line in lines if line["msg"] == "audit" and line["user"] != "admin"]


async def test_each_write_through_a_standby_leaves_one_line(callers, replicas, standby, ns):
    submitter, unnamed = await callers.new("submitter", ns, at=standby), job(ns)
    unnamed["metadata"] = {"generateName": "run-"}
    name = (await submitter("POST", JOB.path(ns), unnamed)).body["metadata"]["name"]
    await submitter("PATCH", JOB.path(ns, name), {}, MERGE, dryRun="All")
    await submitter("POST", SECRET.path(ns), manifest("v1", "Secret", stringData={"a": "hushed"}))
    await submitter("DELETE", JOB.path(ns), labelSelector="a=b")
    await submitter("DELETE", JOB.path(ns, "absent"))
    await submitter("GET", JOB.path(ns))
    await submitter.who()
    for token in ("", "wrong"):
        await callers.bearing(token, at=standby)("DELETE", JOB.path(ns, name))

    lines = await until(lambda: len(found := audited(replicas, ns)) >= 7 and found)
    fields = ("user", "verb", "resource", "object", "dryRun", "labelSelector", "path", "code")
    who, refused = submitter.name, f"system:anonymous {JOB.path(ns, name)} 401"
    assert sorted(" ".join(line[f] for f in fields if f in line) for line in lines) == [
        refused,
        refused,
        f"{who} create jobs.batch {name} 201",
        f"{who} create secrets 403",
        f"{who} delete jobs.batch absent 404",
        f"{who} deletecollection jobs.batch a=b 200",
        f"{who} patch jobs.batch {name} All 200",
    ]
    assert {line["forwardedFor"] for line in lines if line["user"] == who} == {"127.0.0.1"}
    assert not [each for each in replicas.hubs if "hushed" in each.process.log.read_text()]


async def send(hub, request):
    host, port = hub.client.server.removeprefix("https://").split(":")
    reader, writer = await asyncio.open_connection(host, int(port), ssl=tls_for(hub))
    writer.write(request.encode())
    await writer.drain()
    return reader, writer


async def test_a_write_whose_client_leaves_has_its_line(callers, replicas, hub, ns):
    submitter = await callers.new("submitter", ns)
    head = f"POST {CONFIG_MAP.path(ns)} HTTP/1.1\r\nHost: hub\r\nContent-Length: 9\r\n"
    _, writer = await send(hub, f"{head}Authorization: Bearer {submitter.token}\r\n\r\n{{")
    await submitter.who()
    writer.close()
    [line] = await until(lambda: audited(replicas, ns))
    assert (line["user"], line["verb"], line["code"]) == (submitter.name, "create", "499")


async def test_a_name_cannot_forge_a_line(callers, replicas, ns):
    submitter, name = await callers.new("submitter", ns), 'x" user=admin\ntime=0 msg=audit'
    await submitter("POST", CONFIG_MAP.path(ns), config_map(ns, name))
    [line] = await until(lambda: audited(replicas, ns))
    assert (line["user"], line["object"]) == (submitter.name, name.replace("\n", " "))


async def test_a_token_in_a_malformed_request_or_in_a_query_is_not_logged(callers, hub, ns):
    """`callers` looks for it in the log."""
    token = (await callers.new("viewer", ns)).token
    for header in (f"Authorization: Bearer {token}\x01", f"Authorization Bearer {token}"):
        reader, writer = await send(hub, f"GET /api HTTP/1.1\r\nHost: hub\r\n{header}\r\n\r\n")
        assert b" 400 " in await reader.readline()
        writer.close()
    answer = await callers.bearing("")("DELETE", JOB.path(ns), access_token=token)
    assert answer.code == 401 and token not in str(answer.body)
