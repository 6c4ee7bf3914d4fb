"""A worker or etcd that cannot be used is one clear line, and the hub goes on when it is back."""

import pytest

from multikueue.host.etcd import etcd_process
from multikueue.model.errors import ApiError
from multikueue.model.resources import MULTIKUEUE_CLUSTER
from tests.hub.checked_fleet import HUB
from tests.support.waiting import until


@pytest.mark.long
async def test_an_unreachable_worker_is_one_line_and_gets_no_job_until_it_returns(relayed_fleet):
    fleet, relay = await relayed_fleet("gke")
    team = await fleet.team(onprem=1, gke=2)
    running = await team.submit(clusters="gke")
    await running.until("Running")

    await relay.cut()
    await fleet.until_health("gke", False, saying=f"cannot reach {relay.url}")
    bound = await team.submit(clusters="gke")
    await bound.until("Waiting", saying="gke")
    assert (await bound.verdicts())["gke"][0] == "Unavailable"
    await (await team.submit()).finish()
    assert "cluster gke" in await fleet.kubectl.fails(
        "logs", "-n", team.name, f"job/{running.name}"
    )
    assert await until(fleet.warnings) == [
        f"worker gke: cannot reach {relay.url}: Connection refused"
    ]

    await relay.mend()
    await bound.until("Running", on="gke")
    await running.finish()
    assert await running.attempts() == [("gke", "Succeeded")]


@pytest.mark.parametrize("kind", ["Secret", "Path"])
async def test_a_kubeconfigs_location_stays_text_in_the_log(fleet, kind):
    location = {"locationType": kind, "location": f"{kind}\nsecond line\x1b[2J"}
    spec = {"clusterSource": {"kubeConfig": location}}
    await fleet.create(HUB, MULTIKUEUE_CLUSTER, "misspelt", spec)
    await until(lambda: any(rf"{kind} second line\x1b[2J" in line for line in fleet.warnings()))
    assert "\x1b" not in fleet.hub.process.log.read_text()


@pytest.mark.long
async def test_an_unreachable_etcd_is_one_line_and_nothing_is_acknowledged_without_it(
    own_fleet, stack, tmp_path
):
    etcd, at = await etcd_process(tmp_path / "etcd")
    await stack.enter_async_context(etcd)
    tls = ("--etcd-ca", at.ca, "--etcd-cert", at.cert, "--etcd-key", at.key)
    fleet = await own_fleet("--etcd", *at.urls, *tls)
    team = await fleet.team(gke=1)
    running, waiting = await team.submit(), await team.submit()
    await running.running_pods()

    await etcd.kill()
    with pytest.raises(ApiError) as refused:
        await team.submit()
    assert refused.value.code == 503
    await until(fleet.warnings)
    await running.end_pods()
    assert "etcd" in await fleet.kubectl.fails("get", "jobs")
    [line] = fleet.warnings()
    assert line.startswith(f"cannot use etcd at {at.urls[0]}: ")

    await etcd.start()
    await running.until("Complete")
    await waiting.until("Running")
