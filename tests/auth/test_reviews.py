"""`kubectl auth`. The walk checks that `can-i` agrees with the API on every route."""

import asyncio

from multikueue.model.resources import JOB


async def test_whoami_names_the_user_and_its_roles(callers, ns):
    submitter = await callers.new("submitter", ns)
    shown = (await submitter.kubectl("auth", "whoami")).split()
    assert submitter.name in shown and f"[submitter:{ns}]" in shown


async def test_can_i(callers, ns):
    submitter, admin = await callers.new("submitter", ns), callers.admin()
    questions = {
        (submitter, f"create jobs -n {ns}"): "yes",
        (submitter, f"get pods --subresource=log -n {ns}"): "yes",
        (submitter, f"get namespace/{ns}"): "yes",
        (submitter, "get /metrics"): "yes",
        (submitter, "create jobs -n default"): "no",
        (submitter, "create jobs -A"): "no",
        (submitter, f"get secrets -n {ns}"): "no",
        (submitter, f"* * -n {ns}"): "no",
        (admin, "* *"): "yes",
        (admin, "create events"): "no - the hub does not serve that",
    }
    asking = (caller.kubectl.run("auth", "can-i", *text.split()) for caller, text in questions)
    assert [out.strip() for _, out, _ in await asyncio.gather(*asking)] == list(questions.values())


async def test_can_i_lists_what_holds_in_one_namespace(callers, ns):
    viewer = await callers.new("viewer", ns)
    here, there = await asyncio.gather(
        *(viewer.kubectl("auth", "can-i", "--list", "-n", each) for each in (ns, "default"))
    )
    [jobs] = (line for line in here.splitlines() if line.startswith("jobs.batch "))
    assert jobs.endswith("[get list watch]")
    assert "secrets" not in here and "jobs.batch" not in there and "[/metrics]" in there


async def test_acting_as_another_is_refused_and_not_ignored(callers, ns):
    answer = await callers.admin()("GET", JOB.path(ns), headers={"Impersonate-User": "token:a"})
    assert answer.code == 403 and "--as" in answer.body["message"]
