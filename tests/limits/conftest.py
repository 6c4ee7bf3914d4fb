"""A lone hub with low limits, and a cap on its memory."""

import re

import psutil
import pytest

from multikueue.sandbox import launchers
from tests.auth.callers import calling
from tests.support import logs
from tests.support.names import new_namespace

LIMITS = "limits: {waitingJobs: 3, storage: 2Mi, requestsPerSecond: 10, watches: 2}"
SPARE_MEMORY = 200 * 2**20


@pytest.fixture(scope="package")
async def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limited-hub")
    (folder / "hub.yaml").write_text(LIMITS)
    async with launchers.hub(folder, flags=[f"--config={folder / 'hub.yaml'}"]) as hub:
        process = psutil.Process(hub.process.pid)
        cap = process.memory_info().data + SPARE_MEMORY
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        yield hub
    assert not re.search(logs.FAULT, log := hub.process.log.read_text()), log


@pytest.fixture
async def callers(hub):
    async with calling(hub) as callers:
        yield callers


@pytest.fixture
async def ns(hub):
    return await new_namespace(hub.client)


@pytest.fixture
async def team(callers, ns):
    return await callers.new("submitter", ns)
