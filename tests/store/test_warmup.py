import msgspec

from multikueue.dispatch.jobs.records import JobRecord
from multikueue.hub.auth.credentials import Credentials
from multikueue.hub.leadership.leader import KEPT, Leader
from multikueue.hub.leadership.replica import Replica
from multikueue.hub.leadership.warmup import Warmup
from multikueue.hub.objects.creation import as_created
from multikueue.hub.settings import HubSettings
from multikueue.model.conditions import is_true
from multikueue.model.resources import JOB
from multikueue.store.collection import Entry
from multikueue.store.database import Database
from multikueue.store.election import Election
from multikueue.store.follower import Follower
from multikueue.store.format import LEADER_KEY
from multikueue.store.members import EtcdError
from multikueue.store.space import Space
from tests.hub.builders import job
from tests.store.terms import running, term
from tests.support.counting import calls_of
from tests.support.waiting import until


def stored_job(name, **spec):
    obj = as_created(job(name, parallelism=1, **spec))
    obj["metadata"]["namespace"] = "default"
    return obj, msgspec.json.encode(JobRecord(received_at=1))


async def test_a_standby_writes_nothing_and_its_takeover_parses_no_settled_job(
    store, tmp_path, monkeypatch
):
    await Follower.prepare(store)
    first, second = await Follower.load(store, KEPT), await Follower.load(store, KEPT)
    settings = HubSettings(data_dir=tmp_path)
    standby = Leader(Database(second), settings, None, Space(store))
    await standby.warmup.begin()
    async with running(second.follow(standby.warmup.committed)), term(store, first) as (old, _):
        for name in ("waiting", "deleted"):
            old.put(JOB, *stored_job(name))
        old.put(JOB, *stored_job("unsettled", suspend=True))  # its status does not say so yet
        await old.commits.barrier()
        old.delete(JOB, ("default", "deleted"))
        await old.commits.barrier()
        await until(lambda: second.head == first.head)
    assert standby.database.commits.sequence == first.head.sequence

    parsed, parse = set(), Entry.object
    monkeypatch.setattr(Entry, "object", lambda entry: parsed.add(entry.key[1]) or parse(entry))
    async with running(standby.database.commits.run(await store.claim(LEADER_KEY, b"next"))):
        await standby.take_over()
    assert parsed & {"waiting", "deleted", "unsettled"} == {"unsettled"}
    assert {j.key[1] for j in standby.dispatcher.world.jobs.values()} == {"waiting", "unsettled"}
    assert is_true(second.collections[JOB].entries["default", "unsettled"].object(), "Suspended")


async def test_what_falls_due_on_a_standby_does_not_wait_for_the_takeover(store, tmp_path):
    await Follower.prepare(store)
    leading = await Follower.load(store, KEPT)
    async with term(store, leading) as (database, _):
        expired = msgspec.json.encode(JobRecord(received_at=1, finished_at=2))
        for number in range(40):
            database.put(JOB, stored_job(f"job-{number}")[0], expired)
        await database.commits.barrier()
    standby = Leader(Database(leading), HubSettings(data_dir=tmp_path), None, Space(store))
    await standby.warmup.begin()
    assert len(standby.dispatcher.world.jobs) == 40
    async with running(standby.warmup.keep_up()):
        await until(lambda: not standby.dispatcher.world.jobs)
    assert standby.database.commits.sequence == leading.head.sequence


async def test_a_standby_stays_warm_through_an_outage_of_etcd(store, tmp_path, monkeypatch):
    async def unreachable(*_):
        raise EtcdError("etcd does not answer")

    monkeypatch.setattr(Election, "campaign", unreachable)
    campaigns = calls_of(monkeypatch, Election, "campaign")
    warmups = calls_of(monkeypatch, Warmup, "begin")
    credentials = Credentials(tmp_path, ("127.0.0.1",))
    replica = Replica(HubSettings(data_dir=tmp_path), store, credentials, None, "standby")
    async with running(replica.run("https://127.0.0.1:1", "https://127.0.0.1:1")):
        await until(lambda: len(campaigns) > 1)
    assert len(warmups) == 1
