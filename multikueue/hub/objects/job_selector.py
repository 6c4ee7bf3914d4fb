"""The selector by which clients find the pods of a batch/v1 Job on the hub."""

from multikueue.model.objects import Object

UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
NAME_LABELS = ("batch.kubernetes.io/job-name", "job-name")


def generate_selector(job: Object) -> None:
    """As Kubernetes does. The name is in the selector too, so that finding pods is a lookup."""
    metadata, template = job["metadata"], job["spec"]["template"]
    generated = dict.fromkeys(UID_LABELS, metadata["uid"])
    generated |= dict.fromkeys(NAME_LABELS, metadata["name"])
    template.setdefault("metadata", {}).setdefault("labels", {}).update(generated)
    job["spec"]["selector"] = {
        "matchLabels": {n: generated[n] for n in (UID_LABELS[0], NAME_LABELS[0])}
    }
    if metadata.get("labels", {}).keys() & UID_LABELS:  # copied there by the cluster it came from
        metadata["labels"] = {k: v for k, v in metadata["labels"].items() if k not in generated}
