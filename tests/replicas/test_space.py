"""Jobs grow in etcd as they run, and must not take it to the alarm under which no delete works."""

from itertools import count

import pytest

from multikueue.host.etcd import borrowed_etcd
from multikueue.model.errors import ApiError
from multikueue.model.resources import JOB
from multikueue.sandbox import launchers
from tests.api.builders import job
from tests.hub.checked_fleet import checked_fleet, running_hub
from tests.replicas.load import WORKER
from tests.support.names import new_namespace
from tests.support.stores import FOREIGN, connected, delete_from, put
from tests.support.waiting import until

pytestmark = pytest.mark.long


async def test_namespaces_together_get_no_more_jobs_in_than_can_finish(tmp_path):
    async with launchers.hub(tmp_path, flags=["--etcd-quota=4Mi"]) as hub:
        spaces = [await new_namespace(hub.client) for _ in range(6)]
        with pytest.raises(ApiError, match=r"nearly full .* kept for results"):
            for n in count():
                await hub.client.create(JOB.path(spaces[n % 6]), job(spaces[n % 6], f"job-{n}"))
        assert 200 < n < 2**22 / 4500  # one that has finished takes about that many bytes
        for namespace in spaces[:3]:
            await hub.client.delete(JOB.path(namespace))
        await until(lambda: hub.client.create(JOB.path(spaces[0]), job(spaces[0])))


async def test_no_job_starts_while_the_last_room_is_needed_for_deletes(workers, tmp_path):
    async with (
        running_hub(tmp_path, workers, ["--etcd-quota=16Mi"]) as hub,
        checked_fleet(hub, workers) as fleet,
        borrowed_etcd(tmp_path) as endpoint,
        connected(endpoint) as etcd,
    ):
        team = await fleet.team(1, **{WORKER: 100})
        await (first := await team.submit()).until("Running")
        second, third = await team.submit(seconds=0), await team.submit()
        for n in range(56):  # 11 of the 12 MiB that it counts on
            await put(etcd, FOREIGN + b"%d" % n, bytes(200 * 2**10))
        await until(lambda: "no job starts" in hub.process.log.read_text())

        await first.finish()
        await second.until("Waiting", saying="etcd is almost full")
        await third.delete()
        await delete_from(etcd, FOREIGN)
        await second.until("Complete")
        assert "NOSPACE" not in hub.process.log.read_text()
