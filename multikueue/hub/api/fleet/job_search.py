"""The fleet's `jobs`: one page of a search, with counts, in the namespaces that the user sees."""

import reprlib
from itertools import islice
from weakref import WeakKeyDictionary

import msgspec
from aiohttp import web

from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.reports.job_reports import Summary
from multikueue.dispatch.reports.listings import Filter, Position
from multikueue.dispatch.reports.states import STATES, requests_of
from multikueue.hub.api.fleet.job_index import SHORT_TURN_SECONDS, JobIndex
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.streams import Pacer
from multikueue.hub.api.verbs.continuation import place_in, token_for
from multikueue.model.kinds.kind import JobKind
from multikueue.store.collection import Entry
from multikueue.store.database import Database

_USUAL_PAGE, _LARGEST_PAGE = 50, 500
_MOST_WORDS = 16

_indexes: WeakKeyDictionary[Database, JobIndex] = WeakKeyDictionary()


class FoundJob(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    namespace: str
    name: str
    kind: str
    received_at: float
    requests: dict[str, str]
    summary: Summary


class JobPage(msgspec.Struct, frozen=True, kw_only=True):
    counts: dict[str, int]
    """By state, of all that match but for their state."""
    namespaces: list[str]
    """All that have jobs, whether or not those match."""
    jobs: list[FoundJob]
    next: str | None = msgspec.field(name="continue")


async def search(call: Call) -> web.Response:
    return call.respond(msgspec.json.encode(await _page(call)))


async def _page(call: Call) -> JobPage:
    database, namespace = call.leader.database, call.request.query.get("namespace", "")
    wanted, states, after = _filter(call), _choices(call, "state", STATES), _start(call)
    newest_first = "newest" in _choices(call, "order", ("newest", "oldest"))
    limit = min(call.number("limit") or _USUAL_PAGE, _LARGEST_PAGE)

    def shown(name: str) -> bool:
        return namespace in ("", name) and call.user.sees(name)

    index = _indexes.setdefault(database, JobIndex(call.leader.kinds))
    async with index.listing(database, wanted) as listing:
        found = listing.jobs(shown, states, newest_first=newest_first, after=after)
        positions = [job.position for job in islice(found, limit + 1)]
        counts, namespaces = listing.counts(shown), index.everything.namespaces()
    jobs, pacer = [], Pacer(SHORT_TURN_SECONDS)
    for received_at, key, its_kind in positions[:limit]:
        kind = call.leader.kinds.named(its_kind)
        if kind and (entry := database.committed[kind.resource].entries.get(key)):
            jobs.append(_found(call, kind, entry, received_at))
        if pacer.is_due():
            await pacer.pause()
    return JobPage(
        counts=counts,
        namespaces=sorted(filter(call.user.sees, namespaces)),
        jobs=jobs,
        next=token_for(positions[limit - 1]) if len(positions) > limit else None,
    )


def _found(call: Call, kind: JobKind, entry: Entry, received_at: float) -> FoundJob:
    return FoundJob(
        namespace=entry.key[0],
        name=entry.key[1],
        kind=kind.resource.kind,
        received_at=received_at,
        requests=requests_of(read_ask(kind, entry.object())),
        summary=call.leader.jobs.summary(entry),
    )


def _filter(call: Call) -> Filter:
    query, local_queues = call.request.query, None
    words = frozenset(query.get("search", "").lower().split())
    if len(words) > _MOST_WORDS:
        raise statuses.bad_request(f"search: give at most {_MOST_WORDS} words")
    if name := query.get("clusterQueue"):
        known = call.leader.dispatcher.world.graph.catalog.local_queues_of
        local_queues = frozenset(known.get(name, ()))
    return Filter(words, query.get("cluster", ""), local_queues)


def _choices(call: Call, parameter: str, known: tuple[str, ...]) -> tuple[str, ...]:
    """Those that it lists, or all."""
    listed = tuple(filter(None, call.request.query.get(parameter, "").split(",")))
    for each in listed:
        if each not in known:
            problem = f"{reprlib.repr(each)} is not one of {', '.join(known)}"
            raise statuses.bad_request(f"{parameter}: {problem}")
    return listed or known


def _start(call: Call) -> Position | None:
    token = call.request.query.get("continue")
    return place_in(token, Position) if token else None
