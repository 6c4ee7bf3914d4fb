"""Server-side apply on objects that the agent also writes."""

from itertools import product

import pytest

from multikueue.agent import crds, install
from multikueue.model.conditions import find_condition
from multikueue.model.objects import merge_patch
from multikueue.model.resources import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    RESOURCE_FLAVOR,
    WORKLOAD,
)
from tests.agent.builders import bare_workload, manifest
from tests.support.waiting import until

NOW = {"lastTransitionTime": "2026-03-02T09:00:00Z", "message": ""}


@pytest.mark.parametrize(
    ("resource", "version"),
    [*product((CLUSTER_QUEUE, LOCAL_QUEUE), ("v1beta1", "v1beta2")), (WORKLOAD, "v1beta2")],
    ids=lambda each: getattr(each, "kind", each),
)
async def test_what_is_left_out_of_a_later_apply_is_removed(shared, tenant, resource, version):
    name, weighted = f"{tenant.name}-applied", {"fairSharing": {"weight": "2"}}
    plain, fields = {
        CLUSTER_QUEUE: (manifest(CLUSTER_QUEUE, name, {"namespaceSelector": {}}), weighted),
        LOCAL_QUEUE: (manifest(LOCAL_QUEUE, name, {"clusterQueue": "any"}), weighted),
        WORKLOAD: (bare_workload(name), {"priority": 5}),
    }[resource]
    plain["apiVersion"] = f"{resource.group}/{version}"
    marks = {"labels": {"a": "1"}, "annotations": {"b": "2"}}
    apply = "apply", "--server-side", f"-n={tenant.name}", "-f", "-"

    async def has_status():
        return (await tenant.get(resource, name)).get("status")

    await shared.kubectl(*apply, stdin=merge_patch(plain, {"metadata": marks, "spec": fields}))
    await until(has_status)
    await shared.kubectl(*apply, stdin=plain)
    stored = await tenant.get(resource, name)
    assert not marks.keys() & stored["metadata"].keys()
    assert not fields.keys() & stored["spec"].keys()


@pytest.mark.parametrize(
    ("resource", "field", "before"),
    [
        (CLUSTER_QUEUE, "namespaceSelector", {"matchLabels": {"team": "a"}}),
        (RESOURCE_FLAVOR, "nodeLabels", {"pool": "a"}),
    ],
    ids=["selector", "labels"],
)
async def test_a_later_apply_can_make_a_map_empty(shared, tenant, resource, field, before):
    name = f"{tenant.name}-applied"
    for value in (before, {}):
        applied = manifest(resource, name, {field: value})
        await shared.kubectl("apply", "--server-side", "-f", "-", stdin=applied)
    assert (await tenant.get(resource, name))["spec"][field] == {}


@pytest.mark.long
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
