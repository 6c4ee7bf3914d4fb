"""Refuses the writes that only the state of the fleet shows to be wrong."""

from collections.abc import Collection
from difflib import get_close_matches

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs import names_in
from multikueue.model import accelerators, labels
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.kinds_table import KINDS
from multikueue.model.objects import Object, annotations_of, labels_of
from multikueue.model.resources import COHORT, MULTIKUEUE_CLUSTER, Resource


def check_write(
    dispatcher: Dispatcher, resource: Resource, old: Object | None, new: Object | None
) -> None:
    if resource is COHORT and new:
        dispatcher.world.graph.check_cohort(new)
    elif resource is MULTIKUEUE_CLUSTER and old and not new:
        name = old["metadata"]["name"]
        if count := dispatcher.jobs_on(name):
            message = f"cluster {name} still holds {count} jobs; let them finish, or delete them"
            raise ApiError(409, "Conflict", message)
    elif resource in KINDS and new:
        _check_names(dispatcher, annotations_of(old or {}), annotations_of(new))
        if old and dispatcher.world.jobs[old["metadata"]["uid"]].record.open:
            _check_unmoved(old, new)


def _check_names(dispatcher: Dispatcher, old: dict[str, str], new: dict[str, str]) -> None:
    world = dispatcher.world
    changed = {key: text for key, text in new.items() if old.get(key) != text}
    if text := changed.get(labels.CLUSTERS):
        _check_known(labels.CLUSTERS, "cluster", names_in(text), world.federation.workers)
    if text := changed.get(labels.ACCELERATORS):
        mirrors = filter(None, (worker.live for worker in world.federation.workers.values()))
        graphs = (world.graph, *(mirror.graph for mirror in mirrors))
        flavors = (flavor for graph in graphs for flavor in graph.catalog.flavors.values())
        names = [name for name in names_in(text.lower()) if name not in accelerators.KNOWN]
        found = (accelerators.accelerator_of(flavor.labels) for flavor in flavors if names)
        known = {*accelerators.KNOWN, *filter(None, found)} if names else ()
        _check_known(labels.ACCELERATORS, "accelerator", names, known)
    if (text := changed.get(labels.ON_CLUSTER_LOST)) is not None:
        _check_known(labels.ON_CLUSTER_LOST, "policy", [text], ("Wait", "Move"))


def _check_known(key: str, what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            nearest = get_close_matches(name[:100], sorted(known), n=3, cutoff=0)
            hint = f"the nearest are {', '.join(nearest)}" if nearest else "there are none yet"
            raise FieldError(f"metadata.annotations[{key}]", f"no {what} is named {name!r}; {hint}")


def _check_unmoved(old: Object, new: Object) -> None:
    for section, read, keys in (
        ("labels", labels_of, (labels.QUEUE_NAME, labels.PRIORITY_CLASS)),
        ("annotations", annotations_of, (labels.CLUSTERS, labels.ACCELERATORS)),
    ):
        for key in keys:
            if read(old).get(key) != read(new).get(key):
                advice = "cannot change while the job is on a cluster; suspend it first"
                raise FieldError(f"metadata.{section}[{key}]", advice)
