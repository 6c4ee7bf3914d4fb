import pytest

from multikueue.model import labels
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, JOB, LOCAL_QUEUE, MULTIKUEUE_CLUSTER
from tests.api.builders import KUEUE, job, kueue
from tests.api.http import MERGE
from tests.support.names import unique


def as_list(*items):
    return {"apiVersion": "v1", "kind": "List", "items": items}


def managers_setup(name, ns, version):
    """One object of each kind, all called `name`."""
    group = {
        "coveredResources": ["cpu"],
        "flavors": [{"name": name, "resources": [{"name": "cpu", "nominalQuota": 4}]}],
    }
    queue = {"namespaceSelector": {}, "resourceGroups": [group]}
    source = {"kubeConfig": {"locationType": "Secret", "location": name}}
    parameters = {"apiGroup": KUEUE, "kind": "MultiKueueConfig", "name": name}
    check = {"controllerName": labels.MULTIKUEUE_CONTROLLER, "parameters": parameters}
    if version == "v1beta1":
        queue |= {"cohort": name, "admissionChecks": [name]}
        queue["flavorFungibility"] = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}
        check["retryDelayMinutes"] = 15
    else:
        queue |= {
            "cohortName": name,
            "admissionChecksStrategy": {"admissionChecks": [{"name": name}]},
        }
        source = {"clusterSource": source}
    specs = {
        "Topology": {"levels": [{"nodeLabel": "rack"}]},
        "ResourceFlavor": {"nodeLabels": {"pool": "a"}, "topologyName": name},
        "Cohort": {},
        "ClusterQueue": queue,
        "AdmissionCheck": check,
        "MultiKueueConfig": {"clusters": [name]},
        "MultiKueueCluster": source,
    }
    return [
        *(kueue(kind, name, version=version, spec=spec) for kind, spec in specs.items()),
        kueue("LocalQueue", name, ns, version=version, spec={"clusterQueue": name}),
        kueue("WorkloadPriorityClass", name, version=version, value=10),
    ]


@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
async def test_a_managers_setup_applies_prints_and_deletes(kubectl, client, ns, version):
    name = unique("setup")
    objects = as_list(*managers_setup(name, ns, version))
    for _ in range(2):
        assert (await kubectl.run("apply", "-f-", stdin=objects))[::2] == (0, "")

    queue = await client.get(CLUSTER_QUEUE.path("", name))
    assert queue["metadata"]["generation"] == 1
    assert (queue["spec"]["cohortName"], queue["spec"]["stopPolicy"]) == (name, "None")
    assert queue["spec"]["admissionChecksStrategy"] == {"admissionChecks": [{"name": name}]}
    assert queue["spec"]["flavorFungibility"]["whenCanBorrow"] == "MayStopSearch"
    cluster = await client.get(MULTIKUEUE_CLUSTER.path("", name))
    assert cluster["spec"]["clusterSource"]["kubeConfig"]["location"] == name

    table = await kubectl("get", "-f-", "-owide", "--no-headers", stdin=objects)
    assert [row.split()[0].partition("/")[2] for row in table.splitlines() if row] == [name] * 9
    assert "Nominal Quota" in await kubectl("describe", "clusterqueue", name)
    assert (await kubectl("delete", "-f-", stdin=objects)).count("deleted") == 9


@pytest.mark.parametrize(
    "checks",
    [{"admissionChecks": ["a"]}, {"admissionChecksStrategy": {"admissionChecks": [{"name": "a"}]}}],
)
async def test_an_old_manifest_can_drop_its_checks_in_either_spelling(kubectl, client, checks):
    name = unique("queue")
    for spec in (checks, checks, {"cohort": name}):
        await kubectl(
            "apply", "-f-", stdin=kueue("ClusterQueue", name, version="v1beta1", spec=spec)
        )
    spec = (await client.get(CLUSTER_QUEUE.path("", name)))["spec"]
    assert (spec["cohortName"], spec.get("admissionChecksStrategy")) == (name, None)


async def test_a_workload_is_served_in_the_old_spelling(kubectl, client, ns):
    await kubectl("create", "-f-", stdin=kueue("WorkloadPriorityClass", ns, value=10))
    await client.create(JOB.path(ns), job(ns, labels={labels.PRIORITY_CLASS: ns}))
    path = f"/apis/{KUEUE}/v1beta1/namespaces/{ns}/workloads"
    (workload,) = await client.items(path)
    assert workload["apiVersion"] == f"{KUEUE}/v1beta1"
    assert "priorityClassRef" not in workload["spec"]
    assert workload["spec"]["priorityClassName"] == ns
    assert workload["spec"]["priorityClassSource"] == f"{KUEUE}/workloadpriorityclass"
    changed = await client.patch(
        f"{path}/{workload['metadata']['name']}", {"spec": {"priority": 3}}
    )
    assert changed["spec"]["priority"] == 3
    assert "job-train-" in await kubectl("get", "workloads", "-n", ns, "-owide")


async def test_a_bad_change_leaves_the_old_configuration_in_force(client, http, ns):
    await client.create(LOCAL_QUEUE.path(ns), kueue("LocalQueue", "q", spec={"clusterQueue": "a"}))
    path = LOCAL_QUEUE.path(ns, "q")
    for field, value in (("clusterQueue", "b"), ("stopPolicy", "Soon"), ("colour", "red")):
        assert (await http("PATCH", path, {"spec": {field: value}}, MERGE)).field == f"spec.{field}"
    assert (await client.get(path))["spec"] == {"clusterQueue": "a", "stopPolicy": "None"}


async def test_a_rule_of_the_fleet_refuses_a_dry_run_too(client, http):
    first, second = unique("cohort"), unique("cohort")
    await client.create(COHORT.path(), kueue("Cohort", first, spec={"parentName": second}))
    closing = kueue("Cohort", second, spec={"parentName": first})
    assert (await http("POST", COHORT.path(), closing, dryRun="All")).field == "spec.parentName"
