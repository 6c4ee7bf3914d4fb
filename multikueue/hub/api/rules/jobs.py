"""A job of any kind: what is checked in it, what `suspend` means, and what may change."""

from contextlib import suppress

import msgspec

from multikueue.hub.api.rules import exports, field_types, unused
from multikueue.hub.api.rules.batch_jobs import settle_batch_job
from multikueue.hub.api.rules.blueprints import settle_blueprint
from multikueue.hub.api.rules.differences import first_difference
from multikueue.hub.api.rules.metadata import check_name, is_applied
from multikueue.hub.api.rules.templates import check_claims, check_template
from multikueue.hub.api.serving.calls import Call
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.kind import JobKind, PodTemplate
from multikueue.model.kinds.workloads import time_limit
from multikueue.model.objects import Object, annotations_of, labels_of, merge_patch, nest
from multikueue.model.paths import find, put, read, spell
from multikueue.model.resources import JOB


def settle(call: Call, kind: JobKind, job: Object, old: Object | None) -> None:
    """Checks the job and completes it."""
    from_manifest = is_applied(call)
    # Whatever a stored job has, it can still be held or labelled. And a newer Kubernetes may have
    # a field that looks like a slip, for which there is `kubectl --validate=false`.
    is_lenient = old or call.request.query.get("fieldValidation") == "Ignore"
    unknown = field_types.Unknown.PASSED if is_lenient else field_types.Unknown.REFUSED_IF_MISSPELT
    if kind.resource is JOB:
        from_manifest |= find(job, ("spec", "selector")) is None
        settle_batch_job(job, old, unknown)
    else:
        from_manifest |= labels.CREATED_SUSPENDED not in annotations_of(job) and not _manifest(job)
        settle_blueprint(call, kind, job, old)
        if kind is POD_GROUP and old:
            _keep_immutable(kind, job, old)  # first, since each pod was checked as it came
        elif kind.resource.group == "apps":
            field_types.check(job, kind.resource.kind, unknown)
            job.setdefault("spec", {}).setdefault("replicas", 1)
    templates = kind.pod_templates(job)
    doubts = exports.undo_admission(kind, job, templates)
    if old is None:
        call.warnings += doubts
    else:  # or the two could differ in what cannot change
        exports.undo_admission(kind, old, kind.pod_templates(old))
    if kind.resource is not JOB:
        _check_templates(kind, job, templates, unknown)
    read(job, kind.suspend_path, bool, None)
    kind.check(job)
    _check_kueue_marks(job, templates)
    for each in templates if old is None else ():
        check_claims(call, each.template, spell(each.path))
    call.warnings += unused.in_job(kind, job)
    if kind.is_suspended(job) and (old is None or _repeats_suspend(kind, job, old, from_manifest)):
        # Kueue's users write `suspend: true` and expect the job to run. Here it would hold it.
        job |= put(job, kind.suspend_path, old is not None and kind.is_suspended(old))
        if not _said_suspend(kind, job):
            job["metadata"].setdefault("annotations", {})[labels.CREATED_SUSPENDED] = "true"
    if old is None:
        job["status"] = {}
    else:
        _keep_immutable(kind, job, old)


def _check_templates(
    kind: JobKind, job: Object, templates: list[PodTemplate], unknown: field_types.Unknown
) -> None:
    """The rest of the spec is for the worker's CRD to judge."""
    for each in templates:
        if find(job, each.path) is each.template:  # and not a default, or a runtime's
            field_types.check_part(each.template, "PodTemplateSpec", spell(each.path), unknown)
            check_template(each.template, spell(each.path), ("Always",) if kind.gating else ())


def _check_kueue_marks(job: Object, templates: list[PodTemplate]) -> None:
    marks = labels_of(job)
    for label in (labels.QUEUE_NAME, labels.PRIORITY_CLASS):
        if label in marks:
            check_name(marks[label], f"metadata.labels[{label}]", 63, dots=True)
    time_limit(job)
    for pods in templates:
        if pods.min_count is not None and pods.min_count >= pods.count:
            field = f"metadata.annotations[{labels.MIN_PARALLELISM}]"
            raise FieldError(field, f"must be below the job's number of pods, {pods.count}")


def _repeats_suspend(kind: JobKind, job: Object, old: Object, from_manifest: bool) -> bool:
    return (from_manifest or _manifest(job) != _manifest(old)) and _said_suspend(kind, old)


def _manifest(job: Object) -> str | None:
    return annotations_of(job).get(labels.LAST_APPLIED)


def _said_suspend(kind: JobKind, job: Object) -> bool:
    """Whether the manifest that the job was last given had `suspend: true`."""
    if (manifest := _manifest(job)) is None:
        return labels.CREATED_SUSPENDED in annotations_of(job)
    with suppress(msgspec.DecodeError, RecursionError):
        return find(msgspec.json.decode(manifest), kind.suspend_path) is True
    return False


def _keep_immutable(kind: JobKind, job: Object, old: Object) -> None:
    """What only differs in spelling is left as it is stored."""
    kept = old
    for path in filter(None, (kind.suspend_path, kind.ttl_path)):
        if (value := find(job, path)) != find(old, path):
            kept = merge_patch(kept, nest(path, value))
    if field := first_difference(kept["spec"], job.get("spec"), "spec"):
        way_round = "submit the job again under a new name, or use kubectl replace --force"
        raise FieldError(field, f"field is immutable on the hub: {way_round}")
    job["spec"] = kept["spec"]
