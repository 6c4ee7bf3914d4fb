"""What a leader tells its `Rush` of the jobs that come in."""

from multikueue.hub.leadership.leader import KEPT, Leader
from multikueue.hub.leadership.rush import Rush
from multikueue.hub.objects.creation import as_created
from multikueue.hub.settings import HubSettings
from multikueue.model.resources import JOB, LOCAL_QUEUE
from multikueue.store.database import Database
from multikueue.store.follower import Follower
from multikueue.store.space import Space
from tests.hub.builders import job, manifest
from tests.support.counting import calls_of


async def test_a_job_of_another_team_is_work_that_a_sweep_may_not_delay(
    store, tmp_path, monkeypatch
):
    made, told = calls_of(monkeypatch, Rush, "__init__"), calls_of(monkeypatch, Rush, "submitted")
    await Follower.prepare(store)
    database = Database(await Follower.load(store, KEPT))
    leader = Leader(database, HubSettings(data_dir=tmp_path), None, Space(store))
    [(_, has_other_work)] = made
    for team in ("sweeping", "other"):
        queue = manifest(LOCAL_QUEUE, "main", {"clusterQueue": "shared"}, namespace=team)
        leader.put(LOCAL_QUEUE, as_created(queue))

    def submit(team, name):
        obj = as_created(job(name, parallelism=1))
        obj["metadata"]["namespace"] = team
        leader.put(JOB, obj)

    for name in "abc":
        submit("sweeping", name)
    assert [local_queue for _, local_queue, _ in told] == [("sweeping", "main")] * 3
    assert not has_other_work(("sweeping", "main"))
    queue = database.latest(LOCAL_QUEUE, ("sweeping", "main")).object()
    assert queue["status"]["pendingWorkloads"] == 3

    submit("other", "a")
    assert has_other_work(("sweeping", "main"))
