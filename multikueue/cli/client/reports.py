"""Reads the hub's reports on its whole fleet."""

from typing import TypeVar

from multikueue.cli.client.connection import Hub
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME

T = TypeVar("T")


async def read_report(hub: Hub, report: str, into: type[T], **query: str) -> T:
    return hub.client.read(await hub.client.get(FLEET.path("", FLEET_NAME, report), query), into)
