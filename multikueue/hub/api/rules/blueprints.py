"""A job whose pod sets come from a runtime on the workers is stored with that runtime's outline.

So it has one size for as long as it lives, and goes only where the runtime agrees.
"""

from collections import Counter

from multikueue.admission.quota.queues import Queue
from multikueue.dispatch.jobs.ask import names_in, queue_of
from multikueue.dispatch.world import World
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.kinds.kind import Blueprints, JobKind
from multikueue.model.objects import Object, annotations_of


def settle_blueprint(call: Call, kind: JobKind, job: Object, old: Object | None) -> None:
    """Any outline that the job came with is replaced."""
    if kind.blueprints:
        world, stored = (
            call.leader.dispatcher.world,
            annotations_of(old or {}).get(labels.BLUEPRINT),
        )
        outline = stored or _commonest(world, kind.blueprints, job)
        job["metadata"].setdefault("annotations", {})[labels.BLUEPRINT] = outline


def _commonest(world: World, blueprints: Blueprints, job: Object) -> str:
    """Among the workers that the job may use. A tie goes to the first of them."""
    resource, key = blueprints.named_by(job)
    federation = world.federation
    queue = world.graph.route((job["metadata"]["namespace"], queue_of(job)))
    names = names_in(annotations_of(job).get(labels.CLUSTERS, "")) or (
        federation.clusters_of(queue) if isinstance(queue, Queue) else federation.workers
    )
    workers = [federation.workers[name] for name in names if name in federation.workers]
    found = (each.live.support.outlines.get((resource, key)) for each in workers if each.live)
    for outline, _ in Counter(filter(None, found)).most_common(1):
        return outline
    lack = f"no connected worker that it may use has a {resource.kind} named {key[1][:253]}"
    if away := [each.name for each in workers if not each.live]:
        raise statuses.unavailable(f"{lack}, and {', '.join(away)} cannot be asked just now")
    raise FieldError("spec.runtimeRef", f"{lack}: create it on a worker first")
