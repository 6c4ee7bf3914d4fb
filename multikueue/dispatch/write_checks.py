"""Refuses the writes that only the state of the fleet shows to be wrong."""

from collections.abc import Collection
from difflib import get_close_matches

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.ask import Ask, names_in
from multikueue.dispatch.policy import Mode, checks_secrets, mode_of, namespaces_of, settings_of
from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.model import labels
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.hardware import accelerators
from multikueue.model.objects import Object, annotations_of, dig, labels_of
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, MULTIKUEUE_CLUSTER, Resource


def check_write(
    dispatcher: Dispatcher, resource: Resource, old: Object | None, new: Object | None
) -> Ask | None:
    """Returns what a job asks, so that it need not be read again."""
    if resource is COHORT and new:
        dispatcher.world.graph.check_cohort(new)
    elif resource is CLUSTER_QUEUE and new:
        _check_loss_policy(annotations_of(new))
    elif resource is MULTIKUEUE_CLUSTER:
        _check_cluster(dispatcher, old, new)
    elif resource is FLEET and new:
        _check_resuming(dispatcher, new)
    elif new and (kind := dispatcher.world.kinds.get(resource)):
        ask = dispatcher.ask_of(kind, new)
        _check_names(dispatcher, annotations_of(old or {}), annotations_of(new))
        if old and dispatcher.world.jobs[old["metadata"]["uid"]].record.open:
            _check_unmoved(old, new)
        return ask
    return None


def _check_cluster(dispatcher: Dispatcher, old: Object | None, new: Object | None) -> None:
    if new:
        settings_of(new)
        mode_of(new)
        namespaces_of(new)
        checks_secrets(new)
    if old is None:
        return
    name = old["metadata"]["name"]
    if new is None and (jobs := dispatcher.jobs_on(name)):
        way_round = f"`multikueue cluster remove {name}` drains it first"
        raise ApiError(409, "Conflict", f"cluster {name} still holds {len(jobs)} jobs; {way_round}")
    is_declared = new and mode_of(new) is Mode.DEAD and mode_of(old) is not Mode.DEAD
    if is_declared and dispatcher.world.federation.workers[name].live:
        raise ApiError(409, "Conflict", f"cluster {name} is connected, so drain it instead")


def _check_resuming(dispatcher: Dispatcher, fleet: Object) -> None:
    if dig(fleet, "spec", "restored"):
        if not dispatcher.world.restored:
            raise FieldError("spec.restored", "is set only by `multikueue restore`")
    elif dispatcher.world.restored and (unseen := dispatcher.restoration.unseen()):
        risk = f"jobs that started on {', '.join(unseen)} after the backup could run twice"
        raise ApiError(409, "Conflict", f"{risk}; wait for a connection, or use declare-dead")


def _check_names(dispatcher: Dispatcher, old: dict[str, str], new: dict[str, str]) -> None:
    world = dispatcher.world
    changed = {key: text for key, text in new.items() if old.get(key) != text}
    empty = [key for key, text in changed.items() if not text]
    if text := changed.get(labels.CLUSTERS):
        _check_known(labels.CLUSTERS, "cluster", names_in(text), world.federation.workers)
        _check_not_cut(labels.CLUSTERS, empty, world.federation.workers)
    if text := changed.get(labels.ACCELERATORS):
        graphs = (world.graph, *(mirror.graph for mirror in world.federation.mirrors))
        flavors = (flavor for graph in graphs for flavor in graph.catalog.flavors.values())
        names = [name for name in names_in(text.lower()) if name not in accelerators.KNOWN]
        found = (accelerators.accelerator_of(flavor.labels) for flavor in flavors if names or empty)
        known = {*accelerators.KNOWN, *world.policy.accelerators, *filter(None, found)}
        _check_known(labels.ACCELERATORS, "accelerator", names, known)
        _check_not_cut(labels.ACCELERATORS, empty, known)
    _check_loss_policy(changed)


def _check_loss_policy(notes: dict[str, str]) -> None:
    if (text := notes.get(labels.ON_CLUSTER_LOST)) is not None:
        _check_known(labels.ON_CLUSTER_LOST, "policy", [text], ("Wait", "Move"))


def _check_known(key: str, what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            nearest = get_close_matches(name[:100], sorted(known), n=3, cutoff=0)
            hint = f"the nearest are {', '.join(nearest)}" if nearest else "there are none yet"
            raise FieldError(f"metadata.annotations[{key}]", f"no {what} is named {name!r}; {hint}")


def _check_not_cut(key: str, empty_keys: list[str], known: Collection[str]) -> None:
    """YAML ends the list in `{KEY: east,west}` at the comma, and makes a key of the rest."""
    if rest := [name for name in empty_keys if name.lower() in known]:
        why = f"put the whole list in quotes: without them, {rest[0]} is read as a key of its own"
        raise FieldError(f"metadata.annotations[{key}]", why)


def _check_unmoved(old: Object, new: Object) -> None:
    for section, read, keys in (
        ("labels", labels_of, (labels.QUEUE_NAME, labels.PRIORITY_CLASS)),
        ("annotations", annotations_of, (labels.CLUSTERS, labels.ACCELERATORS)),
    ):
        for key in keys:
            if read(old).get(key) != read(new).get(key):
                advice = "cannot change while the job is on a cluster; suspend it first"
                raise FieldError(f"metadata.{section}[{key}]", advice)
