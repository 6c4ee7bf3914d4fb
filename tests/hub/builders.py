"""Small builders for what the hub's tests send. Quota is in CPUs unless a test says otherwise."""

from multikueue.model import labels
from multikueue.model.resources import JOB
from multikueue.sandbox.nodes.script import EXIT_CODE, RUN_SECONDS, STOP_SECONDS

GPU, TPU = "nvidia.com/gpu", "google.com/tpu"
PRIORITIES = {"fleet-low": -10, "fleet-high": 10}
LOW, HIGH = PRIORITIES


def manifest(resource, name, spec=None, *, namespace=None, **top):
    meta = {"name": name} | ({"namespace": namespace} if namespace else {})
    head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": meta}
    return head | ({} if spec is None else {"spec": spec}) | top


def group(resource, flavors, **limits):
    """`flavors` gives each one's nominal quota, in order of preference."""
    quotas = [
        {"name": name, "resources": [{"name": resource, "nominalQuota": amount} | limits]}
        for name, amount in flavors.items()
    ]
    return {"coveredResources": [resource], "flavors": quotas}


def queue(cpu=None, *, gpus=None, tpus=None, limits=None, **spec):
    """A ClusterQueue's spec. `gpus` and `tpus` are by flavor, as `configs/sandbox` names them."""
    wanted = {"cpu": None if cpu is None else {"general": cpu}, GPU: gpus, TPU: tpus}
    groups = [group(name, each, **limits or {}) for name, each in wanted.items() if each]
    return {"namespaceSelector": {}, "resourceGroups": groups} | spec


def job(
    name,
    cpu=1,
    *,
    gpus=0,
    tpus=0,
    priority=None,
    clusters=None,
    accelerators=None,
    seconds="infinity",
    exit_code=0,
    stop_seconds=0,
    marks=None,
    notes=None,
    pod=None,
    pod_notes=None,
    **spec,
):
    """Its pods run until a test finishes them. `marks` are labels and `notes` are annotations."""
    limits = _given({GPU: gpus, TPU: tpus}) or _given({"cpu": cpu})
    container = {"name": "main", "image": "trainer", "resources": {"limits": limits}}
    script = {RUN_SECONDS: seconds, EXIT_CODE: exit_code, STOP_SECONDS: stop_seconds}
    script |= pod_notes or {}
    template = {
        "metadata": {"annotations": {key: str(value) for key, value in script.items()}},
        "spec": {"restartPolicy": "Never", "containers": [container]} | (pod or {}),
    }
    built = manifest(JOB, name, {"backoffLimit": 0, "template": template} | spec)
    marks = {labels.QUEUE_NAME: "main", labels.PRIORITY_CLASS: priority} | (marks or {})
    notes = _given({labels.CLUSTERS: clusters, labels.ACCELERATORS: accelerators}) | (notes or {})
    built["metadata"] |= {"labels": _given(marks), "annotations": notes}
    return built


def _given(values):
    return {key: value for key, value in values.items() if value}
