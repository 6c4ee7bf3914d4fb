from multikueue.model.objects import merge_patch
from tests.support.names import unique

KUEUE = "kueue.x-k8s.io"


def manifest(api_version, kind, name=None, namespace=None, **fields):
    metadata = {"name": name or unique(kind.lower())}
    if namespace:
        metadata["namespace"] = namespace
    return merge_patch({"apiVersion": api_version, "kind": kind, "metadata": metadata}, fields)


def kueue(kind, name=None, namespace=None, *, version="v1beta2", **fields):
    return manifest(f"{KUEUE}/{version}", kind, name, namespace, **fields)


def job(namespace, name="train", *, labels=None, container=None, pod=None, **spec):
    """It names a queue that does not exist, so it waits."""
    main = merge_patch({"name": "main", "image": "trainer"}, container or {})
    template = {"spec": merge_patch({"restartPolicy": "Never", "containers": [main]}, pod or {})}
    labels = {f"{KUEUE}/queue-name": "nowhere", **(labels or {})}
    spec = {"template": template, **spec}
    return manifest("batch/v1", "Job", name, namespace, metadata={"labels": labels}, spec=spec)


def config_map(namespace, name, **labels):
    return manifest("v1", "ConfigMap", name, namespace, metadata={"labels": labels})


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]
