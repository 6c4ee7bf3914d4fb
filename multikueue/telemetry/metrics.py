"""Gauges that are read off the books at each scrape, and the answer to a scrape."""

import asyncio
from collections.abc import Iterable, Iterator

from aiohttp import web
from prometheus_client import PROCESS_COLLECTOR, Metric, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

disable_created_metrics()  # type: ignore[no-untyped-call]  # they would double the counters' series


class Gauges:
    """The gauges of one scrape."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def set(self, name: str, meaning: str, value: float, /, **labels: str) -> None:
        if (family := self._families.get(name)) is None:
            family = self._families[name] = GaugeMetricFamily(name, meaning)
        family.add_sample(name, labels, value)

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._families.values())


def process_metrics(*, leads: bool) -> Iterator[Metric]:
    yield GaugeMetricFamily("multikueue_leader", "1 while this replica leads.", leads)
    tasks = len(asyncio.all_tasks())
    yield GaugeMetricFamily("multikueue_tasks", "The event loop's unfinished tasks.", tasks)
    yield from PROCESS_COLLECTOR.collect()


class _Scrape(list[Metric]):
    def collect(self) -> Iterable[Metric]:
        return self


async def answer_scrape(families: Iterable[Metric]) -> web.Response:
    """The values are taken at once. Spelling them out is the slow part, so a thread does that."""
    body = await asyncio.to_thread(generate_latest, _Scrape(families))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
