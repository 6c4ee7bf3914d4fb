"""From a kind's description to the kind."""

from functools import partial

from multikueue.model.kinds.description import Description, fields
from multikueue.model.kinds.kind import JobKind, PodTemplate
from multikueue.model.kinds.pod_sets import read_pod_sets
from multikueue.model.kinds.statuses import Statuses, shows
from multikueue.model.objects import Object
from multikueue.model.paths import Count, read
from multikueue.model.resources import Resource


def described(its: Description) -> JobKind:
    """`dataclasses.replace` then gives it any rule that a description cannot."""
    group, _, version = its.api_version.partition("/")
    statuses = Statuses(its.succeeded, its.failed, its.active, its.message)
    return JobKind(
        resource=Resource(group, version, its.kind, its.plural, namespaced=True),
        suspend_path=fields(its.suspend),
        pod_templates=partial(_pod_templates, its),
        result=statuses.result,
        has_active_pods=partial(shows, its.active),
        pods_ready=partial(shows, its.ready) if its.ready else lambda _: True,
        status=statuses,
        takes_prebuilt=its.prebuilt_workloads,
        # The copy must outlive the hub's absence, so its time to live is the hub's to keep.
        hub_only_paths=tuple(map(fields, filter(None, (its.managed_by, its.time_to_live)))),
        ttl_path=fields(its.time_to_live) if its.time_to_live else None,
        deadline_path=fields(its.deadline) if its.deadline else None,
        autoscaling_path=fields(its.autoscaling) if its.autoscaling else None,
        priority_class_path=fields(its.priority_class) if its.priority_class else None,
    )


def check_fields(its: Description, job: Object) -> None:
    """The types of all that is read of its spec, but for its pod sets."""
    for path, wanted in (
        (its.suspend, bool),
        (its.time_to_live, Count),
        (its.deadline, Count),
        (its.priority_class, str),
    ):
        if path:
            read(job, fields(path), wanted, None)


def _pod_templates(its: Description, job: Object) -> list[PodTemplate]:
    check_fields(its, job)
    return read_pod_sets(its.pod_sets, job)
