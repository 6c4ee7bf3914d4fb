"""Manifests, each with the place on the hub to which it goes."""

from collections.abc import Callable, Container, Coroutine
from typing import NamedTuple

from multikueue.cli.client.connection import Hub, check_name, not_a_hub, will_pass
from multikueue.dispatch.reports.job_reports import JOB_CATEGORY, JOB_REPORTS
from multikueue.kube.files.manifests import Manifest
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object
from multikueue.model.resources import NAMESPACE, POD, Resource


class Submission(NamedTuple):
    place: str
    resource: Resource
    key: Key
    """The name is empty if the hub is to generate it."""
    obj: Object
    is_job: bool

    @property
    def job_key(self) -> Key:
        """A pod's job is its group, whose name is left open."""
        return (self.key[0], "") if self.resource.name == POD.name else self.key


Answer = Object | Problem
"""What the hub stored, or why it did not."""
Create = Callable[[Submission], Coroutine[None, None, Answer]]


def hub_is_away(answer: Answer) -> bool:
    return isinstance(answer, Problem) and will_pass(answer)


async def address(hub: Hub, manifests: list[Manifest]) -> list[Submission]:
    """Namespaces first and jobs last, so that each finds what it needs. Otherwise in order."""
    wanted = {(obj["apiVersion"], obj["kind"]) for _, obj in manifests}
    served = await creatable(hub, {version for version, _ in wanted})
    if wanted - {(each.api_version, each.kind) for each in served}:
        served = await creatable(hub)  # to say what it takes instead
    submissions = []
    seen: dict[tuple[str, Key], str] = {}
    for place, obj in manifests:
        try:
            resource = _resource_of(obj, list(served))
            key = _namespace(hub, obj) if resource.namespaced else "", obj["metadata"].get("name")
        except Problem as problem:
            raise Problem(f"{place}: {problem}") from None
        submission = Submission(place, resource, (key[0], key[1] or ""), obj, served[resource])
        if submission.is_job and key[1] and (resource.name, key) in seen:
            first = seen[resource.name, key]
            raise Problem(f"{place}: job {key[1]} is also at {first}; rename one of them")
        seen[resource.name, key] = place
        submissions.append(submission)
    return sorted(submissions, key=lambda each: (each.resource.name != NAMESPACE.name, each.is_job))


async def creatable(hub: Hub, only: Container[str] | None = None) -> dict[Resource, bool]:
    """Each with whether its objects are jobs. `only` has API versions."""
    groups = (await hub.client.get("/apis")).get("groups", ())
    versions = (each["groupVersion"] for group in groups for each in group["versions"])
    roots = {"v1": "/api/v1"} | {version: f"/apis/{version}" for version in versions}
    if JOB_REPORTS.api_version not in roots:
        raise not_a_hub(hub.client)
    asked = (root for version, root in roots.items() if only is None or version in only)
    found = {}
    for listed in [await hub.client.get(root) for root in asked]:
        group, _, version = listed["groupVersion"].rpartition("/")
        for each in listed["resources"]:
            resource = Resource(group, version, each["kind"], each["name"], each["namespaced"])
            is_job = JOB_CATEGORY in each.get("categories", ()) or resource.name == POD.name
            if "create" in each["verbs"] and (is_job or "patch" in each["verbs"]):
                found[resource] = is_job  # and not a token, or a question
    return found


def _resource_of(obj: Object, served: list[Resource]) -> Resource:
    version, kind = obj["apiVersion"], obj["kind"]
    alike = [each for each in served if each.kind.lower() == kind.lower()]
    for resource in alike:
        if (resource.api_version, resource.kind) == (version, kind):
            return resource
    if alike:
        advice = f"write apiVersion: {alike[0].api_version} and kind: {alike[0].kind}"
    else:
        advice = "it takes " + ", ".join(sorted({each.kind for each in served}))
    raise Problem(f"the hub does not take a {kind} of {version}; {advice}")


def _namespace(hub: Hub, obj: Object) -> str:
    own = obj["metadata"].get("namespace")
    if own and hub.asked_namespace not in (None, "", own):
        raise Problem(f"its namespace is {own}, not {hub.asked_namespace}: leave out -n")
    return check_name(own or hub.namespace, "namespace")
