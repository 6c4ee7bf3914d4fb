"""One cohort graph over the whole fleet."""

import asyncio
from collections import Counter

import pytest

from multikueue.model import labels
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE
from tests.hub.builders import HIGH, LOW, manifest, queue
from tests.hub.checked_fleet import HUB
from tests.hub.submitted import states
from tests.support.names import unique
from tests.support.waiting import until

RECLAIMS = {"reclaimWithinCohort": "Any"}


async def until_states(jobs, **counts):
    async def reached():
        assert Counter(await states(*jobs)) == counts
        return True

    await until(reached)


async def finish_all(jobs):
    await asyncio.gather(*(job.finish() for job in jobs))


async def test_a_teams_quota_holds_across_all_clusters_together(fleet):
    team = await fleet.team(3, onprem=2, gke=2, aks=2)
    *running, last = [await team.submit() for _ in range(4)]
    await until_states(running, Running=3)
    await last.until("Waiting", saying=f"the quota of ClusterQueue {team.name} leaves 0 free")
    explained = await last.explain()
    assert explained["place"] == 1
    assert [limit.rpartition("held by ")[2] for limit in explained["limits"]] == [
        f"{team.name} (3)"
    ]
    assert "Fits" in [each["verdict"] for each in explained["clusters"]]
    await running[0].finish()
    await last.until("Running")


async def test_a_team_borrows_up_to_its_limit_and_what_others_lend(fleet):
    cohort = unique("cohort")
    lender = await fleet.team(
        queue(4, cohortName=cohort, limits={"lendingLimit": 2}), onprem=3, gke=3, aks=3
    )
    modest = await fleet.team(
        queue(1, cohortName=cohort, limits={"borrowingLimit": 1}), sharing=lender
    )
    greedy = await fleet.team(queue(0, cohortName=cohort), sharing=lender)
    jobs = [await modest.submit() for _ in range(3)]
    await until_states(jobs, Running=2, Waiting=1)
    await jobs[2].until("Waiting", saying=f"the borrowing limit of ClusterQueue {modest.name}")
    jobs = [await greedy.submit() for _ in range(2)]
    await until_states(jobs, Running=1, Waiting=1)
    await (await lender.submit(cpu=2)).until("Running")


@pytest.mark.parametrize(
    ("fair", "quota"),
    [(False, 3), (True, 3), (True, 30)],
    ids=["reclaim", "fair sharing", "fair sharing with quota above capacity"],
)
async def test_a_team_borrows_the_whole_fleet_and_a_second_team_gets_its_share_back(
    fleet, own_fleet, fair, quota
):
    cohort = unique("cohort")
    if fair:  # neither owns anything, and they share the cohort's pool equally
        fleet = await own_fleet("--fair-sharing")
        await fleet.create(
            HUB, COHORT, cohort, {"resourceGroups": queue(2 * quota)["resourceGroups"]}
        )
    each = queue(0 if fair else quota, cohortName=cohort, preemption=RECLAIMS)
    early = await fleet.team(each, onprem=2, gke=2, aks=2)
    late = await fleet.team(each, sharing=early)
    borrowers = [await early.submit() for _ in range(6)]
    await until_states(borrowers, Running=6)

    returning = [await late.submit() for _ in range(4)]
    await until_states(returning, Running=3, Waiting=1)
    await until_states(borrowers, Running=3, Waiting=3)
    causes = Counter([state for job in borrowers for _, state in await job.attempts()])
    assert causes == {"Running": 3, "Preempted": 3}
    await finish_all(borrowers + returning)


async def test_a_team_within_its_own_quota_is_not_reclaimed_from_though_the_fleet_is_full(fleet):
    each = queue(30, cohortName=unique("cohort"), preemption=RECLAIMS)
    early = await fleet.team(each, gke=1)
    late = await fleet.team(each, sharing=early)
    running = await early.submit()
    await running.until("Running")
    waiting = await late.submit()
    await waiting.until("Waiting", saying="cluster gke")
    await running.finish()
    assert await running.attempts() == [("gke", "Succeeded")]
    await waiting.until("Running")


async def test_a_freed_place_goes_to_the_team_with_the_smaller_weighted_share(own_fleet):
    fleet, cohort = await own_fleet("--fair-sharing"), unique("cohort")
    await fleet.create(HUB, COHORT, cohort, {"resourceGroups": queue(4)["resourceGroups"]})
    light = await fleet.team(queue(0, cohortName=cohort), onprem=2, gke=2)
    heavy = await fleet.team(queue(0, cohortName=cohort, fairSharing={"weight": 3}), sharing=light)
    earlier = await fleet.team(queue(0, cohortName=cohort), sharing=light)
    blockers = [await earlier.submit() for _ in range(4)]
    await until_states(blockers, Running=4)
    lights, heavies = [[await team.submit() for _ in range(4)] for team in (light, heavy)]
    # One at a time: as in Kueue, a cycle admits the head of every queue for which there is room.
    for freed, blocker in enumerate(blockers, 1):
        await blocker.finish()
        await until_states(lights + heavies, Running=freed, Waiting=8 - freed)
    await until_states(heavies, Running=3, Waiting=1)
    await until_states(lights, Running=1, Waiting=3)


async def test_an_urgent_job_preempts_only_victims_that_make_room_on_one_cluster(fleet):
    preempts = {"withinClusterQueue": "LowerPriority"}
    team = await fleet.team(queue(3, preemption=preempts), onprem=1, gke=2)
    needed = [await team.submit(clusters="gke") for _ in range(2)]
    useless = await team.submit(clusters="onprem", priority=LOW)
    await until_states([*needed, useless], Running=3)

    urgent = await team.submit("urgent", cpu=2, priority=HIGH)
    await urgent.until("Running", on="gke")
    assert await useless.attempts() == [("onprem", "Running")]
    for job in needed:
        await job.until("Waiting")
        evicted = find_condition(await job.workload(), "Evicted")
        assert evicted["reason"] == "Preempted" and "urgent" in evicted["message"]
    await finish_all([urgent, *needed])


async def test_quota_edits_apply_live_and_a_cut_evicts_no_one(fleet):
    team = await fleet.team(1, gke=4)
    first, second, third = [await team.submit() for _ in range(3)]
    await second.until("Waiting", saying="leaves 0 free")
    await team.edit_queue(HUB, 2)
    await second.until("Running")

    await team.edit_queue(HUB, 1)
    await first.finish()
    assert await states(second, third) == ["Running", "Waiting"]
    await second.finish()
    await third.until("Running")


async def test_a_cohort_cycle_is_refused_and_spelled_out_and_the_old_tree_stays_in_force(fleet):
    root, middle, leaf = (unique(name) for name in ("root", "middle", "leaf"))
    await fleet.create(HUB, COHORT, root, {"resourceGroups": queue(1)["resourceGroups"]})
    await fleet.create(HUB, COHORT, middle, {"parentName": root})
    await fleet.create(HUB, COHORT, leaf, {"parentName": middle})
    team = await fleet.team(queue(0, cohortName=leaf), gke=1)

    cyclic = manifest(COHORT, root, {"parentName": leaf})
    error = await fleet.kubectl.fails("apply", "-f", "-", stdin=cyclic)
    assert "spec.parentName" in error and f"{root} -> {leaf} -> {middle} -> {root}" in error
    await (await team.submit()).until("Running")


@pytest.mark.parametrize(("hub", "gke"), [(3, 8), (8, 3)], ids=["by the hub", "by the worker"])
async def test_a_job_that_allows_it_is_admitted_smaller_and_charged_for_that_size(fleet, hub, gke):
    team = await fleet.team(hub, gke=gke)
    job = await team.submit(parallelism=5, completions=5, notes={labels.MIN_PARALLELISM: "2"})
    await job.until("Running")
    assert (await job.copies())["gke"]["spec"]["parallelism"] == 3
    [assigned] = (await job.workload())["status"]["admission"]["podSetAssignments"]
    assert (assigned["count"], assigned["resourceUsage"]) == (3, {"cpu": "3"})
    await job.end_pods(3)
    await until(lambda: has_succeeded(job, 3))
    await job.finish(2)


async def has_succeeded(job, pods):
    return (await job.read())["status"].get("succeeded") == pods


async def test_the_quota_of_pods_that_are_done_goes_to_the_next_job(fleet):
    team = await fleet.team(2, gke=4)
    wide, following = await team.submit(parallelism=2, completions=2), await team.submit()
    await wide.running_pods(2)
    assert await states(following) == ["Waiting"]
    await wide.end_pods()
    await following.until("Running")


async def test_the_flavor_charged_is_the_one_that_ran_and_not_the_queues_first(fleet):
    team = await fleet.team(
        queue(gpus={"h100": 4, "a100-80gb": 4}), onprem=queue(gpus={"dgx-a100": 4, "dgx-h100": 1})
    )
    job = await team.submit(gpus=2)
    assert "dgx-a100" in (await job.running_pods())[1][0]["spec"]["nodeName"]

    async def charged():
        status = (await fleet.hub.client.get(CLUSTER_QUEUE.path(name=team.name)))["status"]
        totals = {each["name"]: each["resources"][0]["total"] for each in status["flavorsUsage"]}
        assert totals == {"h100": "0", "a100-80gb": "2"}
        return True

    await until(charged)
    assert (await job.summary())["flavors"] == ["a100-80gb"]


async def test_queues_count_their_jobs_and_all_quota_is_back_at_the_end(fleet):
    team = await fleet.team(4, onprem=2, gke=2)

    async def shows(admitted, pending, cpu):
        for path in (CLUSTER_QUEUE.path(name=team.name), LOCAL_QUEUE.path(team.name, "main")):
            found = await fleet.hub.client.get(path)
            status = found["status"]
            counts = [status[f"{n}Workloads"] for n in ("admitted", "reserving", "pending")]
            assert counts == [admitted, admitted, pending] and is_true(found, "Active")
            for field in ("flavorsUsage", "flavorsReservation"):
                assert status[field][0]["resources"][0]["total"] == cpu
        return True

    jobs = [await team.submit(cpu=2) for _ in range(3)]
    await until(lambda: shows(2, 1, "4"))
    await finish_all(jobs)
    await until(lambda: shows(0, 0, "0"))
