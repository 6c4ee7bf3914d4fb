"""Server-side apply on a Workload, some of whose parts have one owner each."""

import pytest

from multikueue.agent import crds, install
from multikueue.model.conditions import find_condition
from multikueue.model.resources import ADMISSION_CHECK, WORKLOAD
from tests.agent.builders import manifest
from tests.support.waiting import until

pytestmark = pytest.mark.long

NOW = {"lastTransitionTime": "2026-03-02T09:00:00Z", "message": ""}


async def test_a_check_is_passed_by_apply_on_a_workload_from_before_an_upgrade(
    spare, guest, monkeypatch
):
    async def is_atomic():
        await guest.edit(WORKLOAD, "train", metadata={"annotations": {"seen": next(counter)}})
        owned = str((await guest.workload("train"))["metadata"]["managedFields"])
        return "f:podSetAssignments" not in owned

    counter = map(str, range(10**6))
    await guest.add(ADMISSION_CHECK, guest.name, {"controllerName": "example.com/outside"})
    active = {"type": "Active", "status": "True", "reason": "Active"} | NOW
    await guest.report(ADMISSION_CHECK, guest.name, conditions=[active])
    with monkeypatch.context() as patch:
        patch.setattr(crds, "_ATOMIC", ())
        await install.install_crds(spare.client, [WORKLOAD])
    async with spare.agent(installCrds=False):
        await guest.queue(1, admissionChecksStrategy={"admissionChecks": [{"name": guest.name}]})
        await guest.submit_bare("train")
        await guest.shows("train", "QuotaReserved")
        assert not await is_atomic()

    async with spare.agent():
        await until(is_atomic)
        own = {"type": "example.com/Vetted", "status": "True", "reason": "Vetted"} | NOW
        passed = {"name": guest.name, "state": "Ready"} | NOW
        status = {"admissionChecks": [passed], "conditions": [own]}
        await spare.kubectl(
            *("apply", "--server-side", "--force-conflicts", "--subresource=status"),
            *(f"-n={guest.name}", "-f", "-"),
            stdin=manifest(WORKLOAD, "train", status=status),
        )
        await guest.shows("train", "Admitted")
    admitted = await guest.workload("train")
    assert admitted["status"]["admission"]["podSetAssignments"]
    assert find_condition(admitted, own["type"]) == own
