"""Whose pods a request is about, as far as its selectors tell. Only their workers are asked."""

from collections.abc import AsyncIterator

from multikueue.hub.api.pods.lookup import Copy, find_pod, no_pods_yet
from multikueue.hub.api.pods.members import GROUPS, about_members, group_with
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.verbs.selection import Selection, named, scan
from multikueue.hub.objects.job_selector import NAME_LABELS
from multikueue.model import labels
from multikueue.model.resources import JOB, Resource
from multikueue.store.collection import Entry

_ONE_AT_A_TIME = "the hub watches one job's pods at a time"


async def jobs_asked_about(call: Call, selection: Selection) -> AsyncIterator[Entry]:
    leader, (kinds, name) = call.leader, _narrowed(call, selection)
    for namespace in selection.namespaces:
        if name is not None:
            for job in named(leader, kinds, namespace, name):
                yield job
        else:
            async for job in scan(leader, kinds, leader.database.version, namespace):
                yield job


def if_about_members(call: Call, selection: Selection) -> Call | None:
    """If it can only be about pods that were created on the hub, which then needs no worker."""
    kinds, name = _narrowed(call, selection)
    if kinds == [GROUPS]:
        return about_members(call, name)
    if name := _required(selection).get(labels.POD_GROUP):
        return about_members(call, name)
    pod = selection.fields.get("metadata.name")
    group = pod and call.namespace and group_with(call.leader, call.namespace, pod)
    return about_members(call, group.key[1]) if group else None


def _required(selection: Selection) -> dict[str, str]:
    return {k: v[0] for k, operator, v in selection.labels if operator == "In" and len(v) == 1}


def _narrowed(call: Call, selection: Selection) -> tuple[list[Resource], str | None]:
    """The kinds and the name of the jobs whose pods are asked for, as far as the selector tells."""
    wanted = _required(selection)
    kind = call.leader.kinds.named(wanted.get(labels.JOB_KIND, ""))
    kinds = [kind.resource] if kind else list(call.leader.kinds)
    if name := wanted.get(labels.JOB_NAME):
        having = [each for each in kinds if named(call.leader, [each], call.namespace, name)]
        return having or kinds, name
    if not (name := next((wanted[key] for key in NAME_LABELS if key in wanted), None)):
        return kinds, None
    if call.verb == "watch" or named(call.leader, [JOB], call.namespace, name):
        return [JOB], name
    return [each for each in call.leader.kinds if each is not JOB], None  # a JobSet makes Jobs too


async def watched_copy(call: Call, selection: Selection) -> Copy:
    (kinds, name), pod = _narrowed(call, selection), selection.fields.get("metadata.name")
    if not call.namespace or not (name or pod):
        raise statuses.not_allowed(f"{_ONE_AT_A_TIME}: add -l {labels.JOB_NAME}=NAME")
    if not name:
        return (await find_pod(call, str(pod)))[0]
    if len(jobs := named(call.leader, kinds, call.namespace, name)) > 1:
        raise statuses.not_allowed(f"{_ONE_AT_A_TIME}: add {labels.JOB_KIND}=KIND to the selector")
    for job in jobs:
        if remote := call.leader.jobs.remote(job):
            return Copy(job, remote)
        # `kubectl logs job/NAME` gets here when it finds no pod, and would wait in silence.
        raise no_pods_yet(call.leader, job)
    raise statuses.not_found(JOB, name)
