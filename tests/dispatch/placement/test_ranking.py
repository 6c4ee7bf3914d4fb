"""Which worker and flavor the dispatcher asks first."""

import pytest

from tests.dispatch.scripted_fleet import ScriptedFleet

GKE = "cloud.google.com/gke-accelerator"
H100 = {GKE: "nvidia-h100-80gb"}
SPOT = H100 | {"cloud.google.com/gke-spot": "true"}
STANDARD = H100 | {"cloud.google.com/gke-provisioning": "standard"}
PRICES = [{"kind": "spot", "price": 1}, {"kind": "on-demand", "price": 3}]


def two_workers(**first):
    fleet = ScriptedFleet(listed=["first", "second"])
    fleet.add_worker("first", **first)
    fleet.add_worker("second")
    return fleet


def selector_of(request):
    return request.plan.pins["main"].wanted if request.plan.pins else {}


def test_a_worker_that_refuses_drops_in_rank_and_recovers():
    fleet = two_workers()
    refused = fleet.submit()
    assert (refused.cluster, fleet.refuse(refused, 500).cluster) == ("first", "second")
    fleet.delete(refused)
    fleet.delete(passed_over := fleet.submit())
    assert passed_over.cluster == "second"
    fleet.wait(20)
    assert fleet.submit().cluster == "first"


@pytest.mark.parametrize("code", [409, 422])
def test_a_refusal_that_is_the_jobs_own_fault_does_not_count(code):
    fleet = two_workers()
    assert fleet.refuse(fleet.submit(), code).cluster == "second"
    assert fleet.submit().cluster == "first"


def test_a_worker_that_delays_drops_in_rank_even_if_it_is_cheaper():
    fleet = ScriptedFleet()
    fleet.add_worker("cheap", price=1)
    fleet.add_worker("dear", price=2)
    unanswered = fleet.submit()
    fleet.wait(1)
    fleet.delete(prompt := fleet.submit())
    fleet.wait(2)
    fleet.delete(late := fleet.submit())
    fleet.delete(unanswered)
    asked = [unanswered, prompt, late, fleet.submit()]
    assert [each.cluster for each in asked] == ["cheap", "cheap", "dear", "cheap"]


def test_small_jobs_are_packed_so_that_a_large_one_still_fits():
    fleet = ScriptedFleet()
    fleet.add_worker("roomy", gpus=8)
    fleet.add_worker("tight", gpus=6)
    assert [fleet.submit(gpus).cluster for gpus in (2, 4, 8)] == ["tight", "tight", "roomy"]


def test_the_jobs_order_of_accelerators_goes_before_the_listed_order_of_clusters():
    fleet = ScriptedFleet(listed=["first", "second"])
    fleet.add_worker("first", {"gpus": {GKE: "nvidia-tesla-a100"}})
    fleet.add_worker("second", {"gpus": H100})
    asked = [fleet.submit(8, accelerators="h100,a100") for _ in range(2)]
    assert [each.cluster for each in asked] == ["second", "first"]


def test_a_kinds_delay_counts_from_submission():
    fleet = ScriptedFleet(capacity=[{"kind": "spot"}, {"kind": "on-demand", "after": "10m"}])
    fleet.add_worker("cloud", {"standard": STANDARD, "spot": SPOT})
    assert selector_of(fleet.submit(8)) == SPOT
    assert (fleet.submit(8), fleet.wait(599)) == (None, None)
    assert selector_of(fleet.wait(1)) == STANDARD


@pytest.mark.parametrize(
    ("flavors", "selected"),
    [
        ({"standard": STANDARD, "spot": SPOT}, [SPOT, STANDARD]),
        ({"spot": SPOT, "standard": H100}, [SPOT, H100]),
        # No selector keeps the worker from its first flavor, so pods must not be sent to spot.
        ({"standard": H100, "spot": SPOT}, [H100, SPOT]),
    ],
)
def test_a_workers_cheaper_flavor_goes_first_if_labels_can_steer_it_there(flavors, selected):
    fleet = ScriptedFleet(capacity=PRICES)
    fleet.add_worker("cloud", flavors)
    assert [selector_of(fleet.submit(8)) for _ in selected] == selected


@pytest.mark.parametrize(
    ("accelerator", "node_labels"),
    [
        ("h100", {GKE: "nvidia-h100-mega-80gb"}),
        ("h100", {"node.kubernetes.io/instance-type": "Standard_ND96isr_H100_v5"}),
        ("h100", {"node.kubernetes.io/instance-type": "p5.48xlarge"}),
        ("h100", {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}),
        ("a100-80gb", {GKE: "nvidia-a100-80gb"}),
        ("a100-80gb", {"node.kubernetes.io/instance-type": "Standard_ND96amsr_A100_v4"}),
        ("a100-80gb", {"node.kubernetes.io/instance-type": "p4de.24xlarge"}),
        ("l4", {"eks.amazonaws.com/instance-gpu-name": "l4"}),
        ("t4", {"kubernetes.azure.com/sku-gpu-name": "T4"}),
        ("mi300x", {"example.invalid/gpu": "amd-300"}),
    ],
)
def test_a_portable_name_becomes_the_workers_own_labels(accelerator, node_labels):
    portable = {accelerator: {"multikueue.dev/accelerator": accelerator}}
    fleet = ScriptedFleet(portable, accelerators={"mi300x": [{"example.invalid/gpu": "amd-300"}]})
    fleet.add_worker("worker", {"other": {GKE: "nvidia-tesla-v100"}, "wanted": node_labels})
    assert selector_of(fleet.submit(8, accelerators=accelerator)) == node_labels
    assert fleet.submit(8, accelerators=accelerator) is None


def test_a_waiting_job_is_told_only_of_the_accelerators_that_it_asked_for():
    flavors = {"l4": {GKE: "nvidia-l4"}, "h100": H100}
    fleet = ScriptedFleet(flavors)
    fleet.add_worker("only", flavors, gpus=2000)
    assert fleet.submit(1000) and fleet.submit(1000)
    assert fleet.submit(accelerators="h100") is None
    told = fleet.explain_last()
    assert [limit.partition(":")[0] for limit in told.limits] == ["flavor h100"]
    assert told.summary.reason.startswith("flavor h100:") and "l4" not in told.summary.reason
