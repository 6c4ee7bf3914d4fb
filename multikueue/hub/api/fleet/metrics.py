"""`/metrics`, and the `Fleet`'s `latency`. A team gets only what is about its own namespaces."""

import asyncio
import time
from collections.abc import Iterable, Iterator

import msgspec
from aiohttp import web
from prometheus_client import Metric

from multikueue.dispatch.reports.latency import Sample, latency_of
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call, Visit
from multikueue.hub.auth.users import User
from multikueue.model.durations import parse_duration
from multikueue.model.errors import FieldError
from multikueue.telemetry.metrics import answer_scrape, process_metrics


async def scrape(visit: Visit) -> web.Response:
    """A standby reports on itself alone, so a sum over all replicas counts nothing twice."""
    leader, user = visit.replica.leader, visit.user
    families = [*process_metrics(leads=leader is not None), *(leader.metrics() if leader else ())]
    return await answer_scrape(families if user.sees_all else _own(families, user))


async def latency(call: Call) -> web.Response:
    try:
        period = max(1, parse_duration(call.request.query.get("since", "1h"), "since"))
    except FieldError as error:
        raise statuses.bad_request(str(error)) from None
    only, prefix = (call.request.query.get(name, "") for name in ("namespace", "prefix"))

    def is_wanted(sample: Sample) -> bool:
        namespace, name = sample.job
        return call.user.sees(namespace) and only in ("", namespace) and name.startswith(prefix)

    seen = filter(is_wanted, list(call.leader.observer.samples))
    report = await asyncio.to_thread(latency_of, seen, time.time(), period)
    return call.respond(msgspec.json.encode(report))


def _own(families: Iterable[Metric], user: User) -> Iterator[Metric]:
    for family in families:
        family.samples = [s for s in family.samples if s.labels.get("namespace") in user.namespaces]
        if family.samples:
            yield family
