"""Kubeflow Trainer's TrainJob. Its pod sets are those of a JobSet that is made from a runtime."""

from dataclasses import replace

import msgspec

from multikueue.model import labels
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.kinds.builtin import jobset
from multikueue.model.kinds.builtin.trainer_runtimes import ANCESTOR, GROUP, NODE, Runtimes
from multikueue.model.kinds.described import check_fields, described
from multikueue.model.kinds.description import Description, Sign
from multikueue.model.kinds.kind import Edit, PodTemplate
from multikueue.model.kinds.pod_sets import read_pod_sets
from multikueue.model.objects import Object, annotations_of
from multikueue.model.paths import Count, Path, find, find_all, put, read, spell
from multikueue.model.pods.requests import CONTAINERS
from multikueue.model.strategic_patch import strategic_patch

_TRAINER = ("spec", "trainer")
_PATCHES = ("spec", "runtimePatches")
_PATCHED_JOBS = ("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
_POD = ("template", "spec", "template")
_COUNTS = ("status", "jobsStatus")
# What a patch may set in a pod, and may change later.
_PATCHABLE = (
    *(("metadata", name) for name in ("labels", "annotations")),
    *(("spec", name) for name in ("nodeSelector", "affinity", "tolerations", "schedulingGates")),
)
_SIZING = (
    ("template", "metadata", "labels", ANCESTOR),
    *(("template", "spec", name) for name in ("parallelism", "completions")),
    *((*_POD, "spec", name) for name in ("resources", "runtimeClassName", "priorityClassName")),
    *(
        (*_POD, "spec", group, "*", name)
        for group in CONTAINERS
        for name in ("resources", "restartPolicy")
    ),
)

_DESCRIPTION = Description(
    api_version=f"{GROUP}/v1alpha1",
    kind="TrainJob",
    plural="trainjobs",
    suspend="spec.suspend",
    pod_sets=(jobset.REPLICATED_JOBS,),
    succeeded=(Sign(condition="Complete"),),
    failed=(Sign(condition="Failed"),),
    active=(Sign(field="status.jobsStatus.*.active"),),
    managed_by="spec.managedBy",
    deadline="spec.activeDeadlineSeconds",
    prebuilt_workloads=True,
)


class _Variable(msgspec.Struct):
    name: str


class _Container(msgspec.Struct):
    env: list[_Variable] | None = None


def _job_set(job: Object) -> Object:
    """As far as admission can tell it from the one that Trainer makes."""
    if (outline := annotations_of(job).get(labels.BLUEPRINT)) is None:
        resource, key = Runtimes().named_by(job)
        raise FieldError("spec.runtimeRef", f"there is no {resource.kind} named {key[1]}")
    runtime = msgspec.json.decode(outline)
    members = [_sized(job, runtime, _patched(job, each)) for each in runtime["replicatedJobs"]]
    return {"spec": {"replicatedJobs": members}}


def _patched(job: Object, member: Object) -> Object:
    for index in range(len(read(job, _PATCHES, list[Object], ()))):
        path = (*_PATCHES, index, *_PATCHED_JOBS)
        for place, patch in enumerate(read(job, path, list[Object], ())):
            _check_keeps_size(patch, (*path, place))
            for group in CONTAINERS:
                read(job, (*path, place, *_POD, "spec", group), list[_Container], ())
            if patch.get("name") == member["name"]:
                member = _merged(member, patch, (*path, place))
    return member


def _merged(member: Object, patch: Object, path: Path) -> Object:
    try:
        return dict(strategic_patch(member, {"template": patch.get("template") or {}}))
    except ApiError as error:
        raise FieldError(spell(path), error.message) from None


def _check_keeps_size(patch: Object, path: Path) -> None:
    """Or it would be charged for less than it runs, where the worker drops the patch."""
    for field in _SIZING:
        if find_all(patch, field):
            raise FieldError(spell((*path, *field)), "cannot be patched: use spec.trainer")
    if _has_directive(patch):
        raise FieldError(spell(path), "may hold no `$` directive")


def _has_directive(value: object) -> bool:
    if isinstance(value, dict):
        return any(key.startswith("$") or _has_directive(each) for key, each in value.items())
    return isinstance(value, list) and any(map(_has_directive, value))


def _sized(job: Object, runtime: Object, member: Object) -> Object:
    step, mpi = find(member, ("template", "metadata", "labels", ANCESTOR)), runtime.get("mpi")
    nodes, is_trainer = read(job, (*_TRAINER, "numNodes"), Count, None), step == "trainer"
    shares_launcher = mpi is not None and bool(mpi.get("runLauncherAsNode"))
    pods = find(member, ("template", "spec", "parallelism"))
    if is_trainer and "numNodes" in runtime:
        pods = runtime["numNodes"]
    if nodes is not None and (is_trainer if mpi is None else member["name"] == NODE):
        pods = max(nodes - 1, 1) if shares_launcher else nodes
    member = put(member, ("template", "spec", "parallelism"), 1 if pods is None else pods)
    if step in ("trainer", "dataset-initializer", "model-initializer"):
        member |= {"replicas": 1}
    if is_trainer or (shares_launcher and member["name"] == NODE):
        member = _with_trainer(job, member)
    return member


def _with_trainer(job: Object, member: Object) -> Object:
    resources = read(job, (*_TRAINER, "resourcesPerNode"), Object, {})
    read(job, _TRAINER, _Container, None)
    own = {"env": read(job, (*_TRAINER, "env"), list[Object], [])}
    own |= {"resources": resources} if resources.keys() & {"requests", "limits"} else {}
    path = (*_POD, "spec", "containers")
    containers = read(member, path, list[Object], ())
    containers = [c | own if c.get("name") == NODE else c for c in containers]
    sized: Object = put(member, path, containers)
    return sized


def _pod_templates(job: Object) -> list[PodTemplate]:
    check_fields(_DESCRIPTION, job)
    try:
        found = read_pod_sets(_DESCRIPTION.pod_sets, _job_set(job))
    except FieldError as error:
        if not error.field.startswith("spec.replicatedJobs"):
            raise
        raise FieldError("spec.runtimeRef", f"in the JobSet that it gives, {error}") from None
    return [replace(each, path=_TRAINER) for each in found]


def _rewrite(job: Object, edit: Edit, editor: str) -> Object:
    """As a patch in the editor's name. In containers, only the trainer's variables can change."""
    edited = [(each, edit(each.name, each.template)) for each in _pod_templates(job)]
    replaced = editor, labels.KUEUE_MANAGER  # a worker adds its own
    others = [each for each in find(job, _PATCHES) or () if each.get("manager") not in replaced]
    job, members = put(job, _PATCHES, others), []
    for base, (old, new) in zip(_pod_templates(job), edited, strict=True):
        patch: Object = {}
        for path in _PATCHABLE:
            if find(new, path) and find(new, path) != find(base.template, path):
                patch = put(patch, path, find(new, path))
        if patch:
            members.append(put({"name": base.name}, _POD, patch))
        for was, now in zip(
            old.template["spec"]["containers"], new["spec"]["containers"], strict=False
        ):
            if was.get("name") == NODE and "env" in was and now["env"] != was["env"]:
                job = put(job, (*_TRAINER, "env"), now["env"])
    ours = [put({"manager": editor}, _PATCHED_JOBS, members)] if members else []
    rewritten: Object = put(job, _PATCHES, others + ours)
    return rewritten


TRAIN_JOB = replace(
    described(_DESCRIPTION),
    pod_templates=_pod_templates,
    rewrite=_rewrite,
    blueprints=Runtimes(),
    pods_ready=lambda job: jobset.are_ready(_job_set(job), jobset.counts_at(job, _COUNTS)),
    reclaimable_pods=lambda job: jobset.finished_pods(
        _job_set(job), jobset.counts_at(job, _COUNTS)
    ),
)
