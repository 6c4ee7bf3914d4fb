"""Races for a place among a busy worker's natives."""

from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.objects import labels_of
from multikueue.model.resources import JOB, POD, WORKLOAD
from tests.hub.builders import HIGH, LOW, queue
from tests.support.waiting import until


async def busy_team(fleet, *clusters, quota=1, waiting=LOW):
    """On each, a local job `running` has all the quota, and `waiting` would take it next."""
    team = await fleet.team(**dict.fromkeys(clusters, quota))
    for cluster in clusters:
        await team.submit_locally(cluster, "running", priority=HIGH)
    await team.until_holding(POD, *clusters)
    for cluster in clusters:
        await team.submit_locally(cluster, "waiting", priority=waiting)
    await team.until_holding(WORKLOAD, *clusters, *clusters)
    await team.until_ready()
    return team


async def has_started(team, cluster, name):
    return not (await team.fleet.clients[cluster].get(JOB.path(team.name, name)))["spec"]["suspend"]


async def remove(team, cluster, name):
    await team.fleet.clients[cluster].delete(JOB.path(team.name, name))


async def test_the_first_ticket_to_be_admitted_wins_and_the_others_are_withdrawn(fleet):
    team = await busy_team(fleet, "onprem", "gke", "aks")
    job = await team.submit()
    tickets = await job.until_tickets("onprem", "gke", "aks")
    await job.until("Waiting", saying="racing for a place")
    assert await job.copies() == {}

    await remove(team, "aks", "running")
    await job.until("Running", on="aks")
    await job.until_tickets("aks")
    [copy] = (await job.copies()).values()
    assert labels_of(copy)[labels.PREBUILT_WORKLOAD] == tickets["aks"]
    assert not await has_started(team, "aks", "waiting")

    await job.finish()
    assert await job.attempts() == [("aks", "Succeeded")]
    await job.until_tickets()
    await until(lambda: has_started(team, "aks", "waiting"))


async def test_a_ticket_waits_its_turn_behind_a_native_that_is_ahead(fleet):
    team = await busy_team(fleet, "gke", waiting=HIGH)
    await team.submit_locally("gke", "behind", priority=LOW)
    job = await team.submit()
    await job.until_tickets("gke")

    await remove(team, "gke", "running")
    await until(lambda: has_started(team, "gke", "waiting"))
    assert await job.attempts() == []
    await remove(team, "gke", "waiting")
    await job.until("Running")
    assert not await has_started(team, "gke", "behind")


async def test_only_the_first_jobs_in_line_hold_tickets_and_each_gets_its_turn(fleet):
    team = await busy_team(fleet, "gke")
    first = await team.submit()
    await first.until_tickets("gke")
    second, third = await team.submit(priority=HIGH), await team.submit()
    await second.until_tickets("gke")
    assert "racing" not in (await third.until("Waiting", saying="cluster gke"))["reason"]
    assert await third.tickets() == {}

    await remove(team, "gke", "running")
    await second.until("Running")
    await third.until_tickets("gke")
    assert not await has_started(team, "gke", "waiting")


async def test_only_one_ticket_goes_where_it_could_preempt(fleet):
    preempting = queue(1, preemption={"withinClusterQueue": "LowerPriority"})
    team = await busy_team(fleet, "onprem", "gke", quota=preempting)
    job = await team.submit()
    reason = (await job.until("Waiting", saying="racing for a place"))["reason"]
    [cluster] = [name for name in fleet.workers if f"cluster {name}" in reason]
    await job.until_tickets(cluster)


async def test_a_racer_leaves_its_race_for_a_worker_that_now_has_room(fleet):
    team = await busy_team(fleet, "gke")
    job = await team.submit()
    await job.until_tickets("gke")
    await team.add_worker("aks", 1)
    await job.until("Running", on="aks")
    await job.until_tickets()


async def test_a_ticket_that_someone_deletes_is_made_again_and_goes_with_its_job(fleet):
    team = await busy_team(fleet, "gke")
    job = await team.submit()
    old = await job.until_tickets("gke")
    await fleet.clients["gke"].delete(WORKLOAD.path(team.name, old["gke"]))
    await until(lambda: has_other_tickets(job, old))
    await job.delete()
    await job.until_tickets()


async def test_a_loser_on_a_worker_that_was_away_starts_nothing_and_goes_on_its_return(
    relayed_fleet,
):
    fleet, relay = await relayed_fleet("gke")
    team = await busy_team(fleet, "onprem", "gke")
    job = await team.submit()
    tickets = await job.until_tickets("onprem", "gke")
    await relay.cut()
    await fleet.until_health("gke", False)

    async def loser_is_admitted():
        loser = await fleet.clients["gke"].get(WORKLOAD.path(team.name, tickets["gke"]))
        return is_true(loser, "Admitted")

    await remove(team, "gke", "running")
    await until(loser_is_admitted)
    await remove(team, "onprem", "running")
    await job.until("Running", on="onprem")

    await relay.mend()
    await job.until_tickets("onprem")
    await until(lambda: has_started(team, "gke", "waiting"))
    assert await job.attempts() == [("onprem", "Running")]


async def test_a_restarted_hub_collects_the_old_tickets_and_races_again(fleet):
    team = await busy_team(fleet, "onprem", "gke")
    job = await team.submit()
    old = await job.until_tickets("onprem", "gke")
    await fleet.hub.process.kill()
    await fleet.hub.process.start()
    await until(lambda: has_other_tickets(job, old))
    await remove(team, "gke", "running")
    await job.until("Running", on="gke")
    await job.until_tickets("gke")


async def has_other_tickets(job, old):
    return not (await job.until_tickets(*old)).items() & old.items()
