"""From a job's annotations to its Workload, and from the admission back to its template."""

import pytest

from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.kinds.builtin.jobset import JOB_SET
from multikueue.model.kinds.builtin.kubeflow import KUBEFLOW_KINDS
from multikueue.model.kinds.workloads import workload_shape
from multikueue.model.objects import dig, key_of
from multikueue.model.resources import JOB, NODE, POD, WORKLOAD
from tests.agent import builders
from tests.topology.builders import NAMESPACE, RACK, flavor, queue, racks, topology
from tests.topology.in_memory_agent import InMemoryAgent

IN_A_RACK = {labels.REQUIRED_TOPOLOGY: RACK}
PAIRED = IN_A_RACK | {labels.POD_SET_GROUP: "pair"}
OWN_GATE = {"name": "example.com/own"}


def template(notes, **pod):
    return builders.template(8, **pod) | {"metadata": {"annotations": notes}}


def job(notes, pods=4, pod=None, **spec):
    spec |= {"parallelism": pods, "completions": pods, "suspend": True}
    built = builders.job("train", **spec, template=template(notes, **pod or {}))
    built["metadata"]["namespace"] = NAMESPACE
    return built


def requests_of(kind, obj):
    return [each.get("topologyRequest") for each in workload_shape(kind, obj)["podSets"]]


def job_set(*members):
    """Each is its annotations, its number of Jobs, and the pods of each."""
    jobs = [
        {"name": f"set{i}", "replicas": replicas, "template": {"spec": job(notes, pods)["spec"]}}
        for i, (notes, replicas, pods) in enumerate(members)
    ]
    return {"metadata": {"name": "train"}, "spec": {"replicatedJobs": jobs}}


def test_a_job_has_a_request_only_if_it_asks_or_numbers_its_pods():
    slices = {labels.SLICE_TOPOLOGY: "host", labels.SLICE_SIZE: "2"}
    assert requests_of(BATCH_JOB, job({})) == [None]
    assert requests_of(BATCH_JOB, job(IN_A_RACK | slices, completionMode="Indexed")) == [
        {
            "required": RACK,
            "podSetSliceRequiredTopology": "host",
            "podSetSliceSize": 2,
            "podIndexLabel": labels.COMPLETION_INDEX,
        }
    ]


def test_a_job_set_ranks_its_pods_by_job_and_then_by_index():
    _, workers = requests_of(JOB_SET, job_set((PAIRED, 1, 1), (PAIRED, 3, 2)))
    assert workers == {
        "required": RACK,
        "podSetGroupName": "pair",
        "podIndexLabel": labels.COMPLETION_INDEX,
        "subGroupIndexLabel": "jobset.sigs.k8s.io/job-index",
        "subGroupCount": 3,
    }


@pytest.mark.parametrize(("notes", "offset"), [(IN_A_RACK, "1"), (PAIRED, None)])
def test_an_mpi_launcher_that_works_too_takes_the_first_index(notes, offset):
    roles = {role: {"template": template(notes)} for role in ("Launcher", "Worker")}
    obj = {"metadata": {}, "spec": {"mpiReplicaSpecs": roles, "runLauncherAsWorker": True}}
    _, workers = workload_shape(KUBEFLOW_KINDS[-1], obj)["podSets"]
    assert workers["topologyRequest"]["podIndexLabel"] == "training.kubeflow.org/replica-index"
    assert dig(workers, "template", "metadata", "annotations", labels.POD_INDEX_OFFSET) == offset


@pytest.mark.parametrize(
    ("notes", "wrong", "why"),
    [
        (IN_A_RACK | {labels.PREFERRED_TOPOLOGY: RACK}, labels.PREFERRED_TOPOLOGY, "together"),
        ({labels.REQUIRED_TOPOLOGY: "a rack"}, labels.REQUIRED_TOPOLOGY, "not a valid label"),
        ({labels.REQUIRED_TOPOLOGY: ""}, labels.REQUIRED_TOPOLOGY, "not a valid label"),
        ({labels.UNCONSTRAINED_TOPOLOGY: "false"}, labels.UNCONSTRAINED_TOPOLOGY, "left out"),
        ({labels.UNCONSTRAINED_TOPOLOGY: True}, labels.UNCONSTRAINED_TOPOLOGY, "expected str"),
        ({labels.SLICE_TOPOLOGY: RACK}, labels.SLICE_SIZE, "is required"),
        ({labels.SLICE_SIZE: "2"}, labels.SLICE_TOPOLOGY, "is required"),
        ({labels.SLICE_TOPOLOGY: RACK, labels.SLICE_SIZE: "0"}, labels.SLICE_SIZE, "positive"),
        ({labels.SLICE_TOPOLOGY: RACK, labels.SLICE_SIZE: "5"}, labels.SLICE_SIZE, "all 4 pods"),
        ({labels.SLICE_LAYERS: "[{"}, labels.SLICE_LAYERS, "1 to 3 layers"),
        ({labels.SLICE_LAYERS: "[]"}, labels.SLICE_LAYERS, "1 to 3 layers"),
        (
            {labels.SLICE_LAYERS: '[{"topology": "a", "size": 4}, {"topology": "b", "size": 3}]'},
            labels.SLICE_LAYERS,
            "3 must divide the 4",
        ),
        ({labels.POD_SET_GROUP: "pair"}, labels.POD_SET_GROUP, "needs a required or"),
        (PAIRED, labels.POD_SET_GROUP, "must be two pod sets"),
    ],
)
def test_a_bad_annotation_is_named(notes, wrong, why):
    with pytest.raises(FieldError, match=why) as raised:
        requests_of(BATCH_JOB, job(notes))
    assert raised.value.field == f"spec.template.metadata.annotations[{wrong}]"


def test_a_started_job_is_gated_and_an_evicted_one_is_as_it_was():
    original = job({"example.com/note": "kept"}, 1, {"schedulingGates": [OWN_GATE]})
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=1), original)
    started = agent.get(JOB, "train")["spec"]["template"]
    assert started["spec"]["schedulingGates"] == [OWN_GATE, {"name": labels.TOPOLOGY_GATE}]
    assert started["metadata"]["annotations"][labels.UNCONSTRAINED_TOPOLOGY] == "true"

    agent.delete(NODE, "a0")

    stopped = agent.get(JOB, "train")["spec"]
    assert stopped["suspend"]
    assert stopped["template"]["spec"]["schedulingGates"] == [OWN_GATE]
    assert stopped["template"]["metadata"]["annotations"] == {"example.com/note": "kept"}


def test_a_waiting_job_follows_an_edit_of_its_request():
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=1, b=1), job(IN_A_RACK, 2))
    [name] = (key_of(obj)[1] for (kind, _), obj in agent.objects.items() if kind is WORKLOAD)
    assert agent.where(name) is None

    relaxed = {labels.REQUIRED_TOPOLOGY: None, labels.PREFERRED_TOPOLOGY: RACK}
    agent.edit(JOB, "train", spec={"template": {"metadata": {"annotations": relaxed}}})

    assert agent.where(name) == {"a0": 1, "b0": 1}


def test_plain_pods_get_their_domains_as_their_only_gate_is_lifted():
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=1, b=2))
    notes = IN_A_RACK | {labels.POD_GROUP_SIZE: "2"}
    for name, index in (("x", "1"), ("y", "0")):
        marks = {labels.QUEUE_NAME: "main", labels.POD_GROUP: "train"}
        marks["kueue.x-k8s.io/pod-group-pod-index"] = index
        pod = template(notes, schedulingGates=[{"name": labels.ADMISSION_GATE}])
        pod["metadata"] |= {"name": name, "namespace": NAMESPACE, "labels": marks}
        agent.put(POD.manifest(name) | pod)

    assert agent.hosts("x", "y") == ["b1", "b0"]
    assert not any(labels.TOPOLOGY_GATE in str(write.body) for write in agent.writes)
