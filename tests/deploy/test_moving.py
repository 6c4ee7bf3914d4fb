"""The pure parts of `multikueue migrate`. test_migration.py runs it against a real manager."""

import pytest

from multikueue.dispatch.onboarding import moving_jobs
from multikueue.dispatch.onboarding.from_manager import SETUP, lacking
from multikueue.hub.objects.job_selector import generate_selector
from multikueue.model import labels
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import key_of, labels_of, merge_patch
from multikueue.model.paths import find
from multikueue.model.resources import (
    ADMISSION_CHECK,
    BY_KIND,
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
    PRIORITY_CLASS,
)
from tests.deploy.manager import TEAMS, queues
from tests.kinds.examples import EXAMPLES
from tests.support.sandbox_jobs import simulated_job

NOT_MOVED = {"Pod", "PodGroup", "Deployment", "StatefulSet", "Sweep"}


def setup_of(*objects):
    found = {resource: {} for resource in (*SETUP, MULTIKUEUE_CLUSTER)}
    for obj in objects:
        found[BY_KIND[obj["kind"]]][key_of(obj)] = obj
    return found


def names(proposal, resource):
    return {key_of(obj)[1] for obj in proposal.objects if obj["kind"] == resource.kind}


def test_the_setup_has_only_what_multikueue_queues_need_and_names_the_rest():
    checks = {"admissionChecks": [{"name": "multikueue"}, {"name": "budget"}]}
    manager = setup_of(
        *queues(["gke", "aks"]),
        NAMESPACE.manifest("tools"),
        CLUSTER_QUEUE.manifest("local", spec={}),
        LOCAL_QUEUE.manifest("default", "tools", spec={"clusterQueue": "local"}),
        ADMISSION_CHECK.manifest("budget", spec={"controllerName": "example.com/budget"}),
        CLUSTER_QUEUE.manifest("vision", spec={"admissionChecksStrategy": checks}),
        PRIORITY_CLASS.manifest("system-node-critical", value=2_000_001_000),
    )
    proposal = lacking(manager, setup_of(MULTIKUEUE_CLUSTER.manifest("gke")))
    assert names(proposal, NAMESPACE) == names(proposal, CLUSTER_QUEUE) == set(TEAMS)
    assert names(proposal, ADMISSION_CHECK) == {"multikueue"}
    assert names(proposal, PRIORITY_CLASS) == set()
    local, budget, aks = proposal.notes
    assert "local is left out" in local and "check budget" in budget and "add aks" in aks
    assert lacking(manager, setup_of(*proposal.objects)).objects == ()


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - NOT_MOVED))
def test_a_job_goes_to_the_manager_as_multikueues_and_comes_back_as_it_was(name):
    job, kind = EXAMPLES[name].read()[0], KINDS.named(name)
    job["metadata"]["uid"] = "first"
    there = moving_jobs.arriving(kind, job, "gpus", "holding", on_hub=False)
    assert kind.is_suspended(there) and labels_of(there)[labels.QUEUE_NAME] == "holding"
    assert find(there, moving_jobs.managed_by_path(kind)) == labels.MULTIKUEUE_CONTROLLER

    there["metadata"]["uid"] = "second"
    there = merge_patch(there, moving_jobs.release_patch(there))
    assert labels_of(there) == labels_of(job) | {labels.QUEUE_NAME: "gpus"}
    back, direct = (moving_jobs.arriving(kind, j, "gpus", "x", on_hub=True) for j in (there, job))
    assert back["spec"] == direct["spec"] and not kind.is_suspended(back)


def test_a_job_keeps_its_time_to_live_and_loses_its_selector():
    job = simulated_job()
    job["metadata"]["uid"], job["spec"]["ttlSecondsAfterFinished"] = "first", 0
    generate_selector(job)
    spec = moving_jobs.arriving(BATCH_JOB, job, "gpus", "holding", on_hub=False)["spec"]
    assert spec["ttlSecondsAfterFinished"] == 0
    assert "selector" not in spec and not labels_of(spec["template"])


def test_a_job_that_would_run_differently_on_the_other_side_stays():
    plain, owned = simulated_job(), simulated_job()
    owned["metadata"]["ownerReferences"] = [{"kind": "CronJob"}]
    assert moving_jobs.why_not_to_hub(plain) is None
    assert "belongs to a CronJob" in moving_jobs.why_not_to_hub(owned)
    assert moving_jobs.why_not_to_manager(BATCH_JOB, plain, []) is None
    assert "ConfigMap settings" in moving_jobs.why_not_to_manager(BATCH_JOB, plain, ["settings"])
    choosy = simulated_job(accelerators="h100")
    assert labels.ACCELERATORS in moving_jobs.why_not_to_manager(BATCH_JOB, choosy, [])
