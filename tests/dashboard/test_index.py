"""The listings behind the job search, against a plain scan."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.dispatch.jobs.records import JobRecord
from multikueue.dispatch.reports.listings import Filter
from multikueue.dispatch.reports.states import STATES
from multikueue.hub.api.fleet import job_index
from multikueue.hub.api.fleet.job_index import JobIndex
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.kinds.table import Kinds
from multikueue.model.resources import JOB
from multikueue.store import collection
from multikueue.store.collection import Change, Collection, Entry

_FIELDS = {
    "Waiting": {"spec": {}},
    "Suspended": {"spec": {"suspend": True}},
    "Failed": {"spec": {}, "status": {"conditions": [{"type": "Failed", "status": "True"}]}},
}
_ALWAYS_DUE = SimpleNamespace(is_due=lambda: True, pause=lambda: asyncio.sleep(0))


class Jobs:
    def __init__(self):
        self.database = SimpleNamespace(committed={JOB: Collection(0)}, version=0)
        self.index = JobIndex(Kinds(BATCH_JOB))
        self.plain = {}

    def put(self, key, state="Waiting", at=0):
        """With no `state`, it is deleted."""
        committed, new = self.database.committed[JOB], None
        version = self.database.version = self.database.version + 1
        self.plain.pop(key, None)
        if state:
            body = {"metadata": {"namespace": key[0], "name": key[1]}, **_FIELDS[state]}
            new = Entry(
                key, version, {}, *map(msgspec.json.encode, (body, JobRecord(received_at=at)))
            )
            self.plain[key] = at, state
        if (old := committed.entries.get(key)) or new:
            committed.apply(Change(version, key, old, new))

    async def count(self, word=""):
        async with self.index.listing(self.database, Filter(frozenset(word.split()))) as listing:
            return sum(listing.counts(lambda _: True).values())

    async def check(self, word, namespaces, states, newest_first):
        seen = {
            key: found
            for key, found in self.plain.items()
            if key[0] in namespaces and word in key[1]
        }
        order = [(at, key, JOB.kind) for key, (at, state) in seen.items() if state in states]
        order.sort(reverse=newest_first)
        sees = namespaces.__contains__
        async with self.index.listing(self.database, Filter(frozenset(word.split()))) as listing:
            assert Counter(listing.counts(sees)) == Counter(state for _, state in seen.values())
            for start, after in enumerate([None, *order]):
                rest = listing.jobs(sees, states, newest_first=newest_first, after=after)
                assert [job.position for job in rest] == order[start:]


_keys = st.tuples(st.sampled_from("pq"), st.text("xy", min_size=1, max_size=2))
_changes = st.lists(st.tuples(_keys, st.sampled_from([*_FIELDS, None]), st.integers(0, 2)))
_questions = st.tuples(
    st.text("xy", max_size=2),
    st.sampled_from(["p", "q", "pq"]),
    st.sampled_from([STATES, ("Waiting",), ("Suspended", "Failed")]),
    st.booleans(),
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(_changes, _questions), min_size=3, max_size=8))
async def test_every_page_and_count_is_what_a_scan_would_give(rounds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collection, "_HISTORY_CHANGES", 4)  # so that the index often falls behind
        patch.setattr(job_index, "_SEARCHES_KEPT", 2)
        jobs = Jobs()
        for changes, question in rounds:
            for change in changes:
                jobs.put(*change)
            await jobs.check(*question)


@pytest.fixture
def backlog():
    jobs = Jobs()
    for number in range(200):
        jobs.put(("p", f"x{number}"))
    return jobs


async def test_a_refresh_looks_only_at_the_jobs_that_changed(backlog, monkeypatch):
    assert await backlog.count("x1") == 111
    looked_at, admits = set(), Filter.admits
    monkeypatch.setattr(Filter, "admits", lambda f, j: looked_at.add(j.position) or admits(f, j))
    backlog.put(("p", "x1"), None)
    assert (await backlog.count("x1"), await backlog.count()) == (110, 199)
    assert looked_at == {(0, ("p", "x1"), JOB.kind)}


async def test_a_scan_lets_other_work_go_on_and_survives_being_cancelled(backlog, monkeypatch):
    monkeypatch.setattr(job_index, "Pacer", lambda _: _ALWAYS_DUE)
    for number in range(3):  # the last is cancelled in its search, and the others before that
        counting = asyncio.create_task(backlog.count("x"))
        for _ in range(90):
            await asyncio.sleep(0)
        backlog.put(("p", f"x{number}"), None)
        assert counting.cancel()
    await backlog.check("x", "p", STATES, True)
