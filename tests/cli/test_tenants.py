"""`configs/tenants` does what its comments say, and `tree` and `top` show it."""

from collections import Counter

import pytest

from multikueue.model.labels import QUEUE_NAME
from multikueue.model.resources import LOCAL_QUEUE
from multikueue.sandbox.manifests import CONFIGS
from tests.cli.command import table
from tests.hub.checked_fleet import HUB, Team
from tests.hub.submitted import states
from tests.support.kubectl import Kubectl
from tests.support.waiting import until

SLICE = {"tpus": 4, "parallelism": 2, "completions": 2}


@pytest.fixture(scope="module", autouse=True)
async def applied(hub):
    await Kubectl(hub.kubeconfig)("apply", "-f", CONFIGS / "tenants")


@pytest.fixture
async def submit(fleet):
    jobs = []

    async def submit(team, gpus=0, accelerator=None, queue="default", **constraints):
        constraints |= {"gpus": gpus, "accelerators": accelerator, "marks": {QUEUE_NAME: queue}}
        jobs.append(await Team(fleet, team, {}).submit(**constraints))
        return jobs[-1]

    async def gone():
        return not any([await job.copies() for job in jobs])

    yield submit
    for job in reversed(jobs):
        await job.delete()
    await until(gone)


async def running(*jobs):
    for job in jobs:
        await job.until("Running")


async def test_the_pool_and_the_reservations_add_up_to_the_fleet(cli, fleet):
    for cluster in fleet.workers:
        await fleet.until_health(cluster, True)
    capacity = Counter()
    for cluster in (await cli.json("top"))["clusters"]:
        for each in cluster["resources"]:
            capacity[each["accelerator"] or "general", each["resource"]] += each["capacity"]
    tenants = {tenant["name"]: tenant for tenant in (await cli.json("tree"))["tenants"]}
    assert {
        (q["flavor"], q["resource"]): q["quota"] for q in tenants["company"]["quotas"]
    } == capacity


async def test_an_idle_reservation_is_lent_and_taken_back(cli, submit):
    borrower = await submit("vision", **SLICE)
    await running(borrower)
    assert ["trillium-2x4", "tpu-v6e", "8", "8", "0", "█" * 10] in table(await cli("top"))
    assert ["tpu-v6e", "8", "0", "8", "8"] in [row[-5:] for row in table(await cli("tree"))]
    dot = await cli("tree", "-o", "dot")
    assert '"Cohort/research" -> "ClusterQueue/vision"' in dot
    assert "tpu-v6e: 8 of 0, 8 borrowed" in dot

    owner = await submit("language", **SLICE)
    await running(owner)
    await borrower.until("Waiting")
    await owner.finish(2)
    await running(borrower)


async def test_four_of_speechs_gpus_are_never_lent(submit):
    borrowers = [await submit("vision", gpus, "a100-40gb") for gpus in (8, 4)]
    await running(*borrowers)
    await (await submit("vision", 1, "a100-40gb")).until("Waiting", saying="a100-40gb")

    await running(await submit("speech", 4, "a100-40gb"))
    assert [len(await job.attempts()) for job in borrowers] == [1, 1]
    assert await states(*borrowers) == ["Running"] * 2


async def test_products_teams_together_borrow_at_most_8_h100(submit):
    await running(await submit("speech", 8, "h100"))
    capped = await submit("default", 1, "h100")
    await capped.until("Waiting", saying="product")
    await running(await submit("vision", 8, "h100"))
    assert await capped.attempts() == []


async def test_research_gets_three_times_as_much_of_the_pool(submit):
    await running(await submit("vision", 8, "a100-80gb"))
    product = [await submit("speech", 2, "a100-80gb") for _ in range(4)]
    await running(*product)
    research = [await submit("language", 2, "a100-80gb") for _ in range(4)]

    async def shared():
        assert sorted(await states(*research)) == ["Running"] * 3 + ["Waiting"]
        assert sorted(await states(*product)) == ["Running"] + ["Waiting"] * 3
        return True

    await until(shared)


async def test_best_effort_is_preempted_first(submit):
    await running(await submit("vision", 8, "a100-80gb"))
    best_effort, newer = [await submit(team, 4, "a100-80gb") for team in ("default", "speech")]
    await running(best_effort, newer)
    await running(await submit("language", 4, "a100-80gb"))
    await best_effort.until("Waiting")
    assert (await states(newer), len(await newer.attempts())) == (["Running"], 1)


async def test_only_leaves_take_jobs_from_their_own_namespace_and_of_their_flavors(fleet, submit):
    await (await submit("speech", **SLICE)).until("Waiting", saying="google.com/tpu")
    for target, cause in {"language": "namespace", "research": "research"}.items():
        await fleet.create(HUB, LOCAL_QUEUE, target, {"clusterQueue": target}, namespace="speech")
        await (await submit("speech", 1, queue=target)).until("Waiting", saying=cause)
