"""The guarantees, as questions to the evidence."""

from collections.abc import Iterable, Iterator
from itertools import combinations, permutations, product

from multikueue.model import labels
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import Object, annotations_of, dig, key_of, labels_of
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.sandbox.guarantees.evidence import (
    Copy,
    History,
    Scene,
    by_origin,
    id_of,
    is_running,
    kind_of,
    name_of,
    owner_of,
)
from multikueue.sandbox.guarantees.quotas import Use
from multikueue.sandbox.guarantees.verdict import Breach, Violation

_RESULTS = {True: "succeeded", False: "failed", None: "has no result"}


def at_any_moment(scene: Scene, history: History, finished: list[Copy]) -> Iterator[Violation]:
    """What must never be seen.

    There must have been one instant at which all that is live in `scene` was live, and the
    `finished` copies had finished.
    """
    results = by_origin(finished)
    runners = by_origin(c for worker in scene.workers.values() for c in history.runners(worker))
    for origin, live in runners.items():
        if len(live) > 1:
            yield Violation(Breach.TWO_RUNNERS, live[0].name, f"ran as {live[0]} and {live[1]}")
        for runner, other in product(live, results[origin]):
            if other is not runner:
                yield _ran_after(runner, other)
    yield from _over_quota(scene, history)


def in_hindsight(history: History) -> Iterator[Violation]:
    """What the record proves, even if no one was looking at the time."""
    for copies in history.copies_by_origin().values():
        for one, other in combinations(copies, 2):
            spans = product(history.pod_spans[one.uid], history.pod_spans[other.uid])
            if any(max(a[0], b[0]) < min(a[1], b[1]) for a, b in spans):
                yield Violation(Breach.TWO_RUNNERS, one.name, f"had pods of {one} and {other}")
        for runner, other in permutations(copies, 2):
            if runner.runs and other.succeeded is not None and runner.attempt >= other.attempt:
                yield _ran_after(runner, other)


def once_settled(scene: Scene, history: History) -> Iterator[Violation]:
    """What must hold when the hub has had time to catch up and clean up."""
    on_hub = {job["metadata"]["uid"]: job for job in scene.hub.jobs.values()}
    copies = history.copies_by_origin()
    for uid, name in history.acknowledged.items():
        if uid in on_hub:
            yield from _wrong_result(name, on_hub[uid], copies[uid])
        elif uid not in history.deleted:
            yield Violation(Breach.LOST, name, "is not on the hub")
    for origin, present in by_origin(_present_copies(scene, history)).items():
        if origin in on_hub or origin in history.acknowledged:  # otherwise another hub's
            # One that came and went without running may be a deposed leader's held copy.
            rivals = [*present, *(each for each in copies[origin] if each.runs)]
            for copy in present:
                if not _is_wanted(copy, on_hub.get(origin), rivals):
                    yield Violation(Breach.LEFT_BEHIND, copy.name, f"still has {copy}")


def once_deleted(
    cluster: str, kind: str, objects: Iterable[Object], history: History
) -> Iterator[Violation]:
    """What a worker may not keep when every acknowledged job has been deleted on the hub."""
    copies = {uid for uid, copy in history.copies.items() if copy.origin in history.acknowledged}
    for obj in objects:
        marks = labels_of(obj)
        is_ours = marks.get(labels.ORIGIN_UID) in history.acknowledged
        if is_ours or copies & {marks.get(labels.JOB_UID), owner_of(obj)}:
            yield Violation(Breach.LEFT_BEHIND, f"{kind} {name_of(obj)}", f"is still on {cluster}")


def _ran_after(runner: Copy, finished: Copy) -> Violation:
    detail = f"ran as {runner}, though {finished} {_RESULTS[finished.succeeded]}"
    return Violation(Breach.RUN_AFTER_RESULT, runner.name, detail)


def _over_quota(scene: Scene, history: History) -> Iterator[Violation]:
    on_hub = {job["metadata"]["uid"]: job for job in scene.hub.jobs.values()}
    global_uses = []
    for cluster, worker in scene.workers.items():
        uses = [(job, use) for job in worker.jobs.values() if is_running(job) for use in _uses(job)]
        for holder, detail in history.worker_quotas[cluster].excesses(use for _, use in uses):
            yield Violation(Breach.WORKER_QUOTA, f"{holder} on {cluster}", detail)
        for job, use in uses:
            if origin := on_hub.get(labels_of(job).get(labels.ORIGIN_UID)):
                queue = labels_of(origin).get(labels.QUEUE_NAME, "default")
                global_uses.append(use._replace(local_queue=(key_of(origin)[0], queue)))
    for holder, detail in history.hub_quotas.excesses(global_uses):
        yield Violation(Breach.HUB_QUOTA, holder, detail)


def _uses(job: Object) -> Iterator[Use]:
    """From the job itself and not its Workload, so that one started without admission counts."""
    kind, spec = kind_of(job), job["spec"]
    if kind.gating:
        return  # only its pods show whether it runs
    if kind.blueprints and labels.BLUEPRINT not in annotations_of(job):
        return  # a worker's own, whose size is not in it
    for each in kind.pod_templates(job):
        if kind is BATCH_JOB:
            parallelism = spec.get("parallelism", 1)
            left = spec.get("completions", parallelism) - (dig(job, "status", "succeeded") or 0)
            count = max(min(parallelism, left), 0)
        else:
            count = each.count - kind.reclaimable_pods(job).get(each.name, 0)
        yield Use(
            (key_of(job)[0], labels_of(job).get(labels.QUEUE_NAME, "")),
            each.template["spec"].get("nodeSelector", {}),
            {name: amount * count for name, amount in read_pod_set(each.as_run, "").requests},
        )


def _wrong_result(name: str, job: Object, copies: list[Copy]) -> Iterator[Violation]:
    result = kind_of(job).result(job)
    claimed = result.succeeded if result else None
    real = {copy.succeeded for copy in copies} - {None} or {None}
    if claimed not in real:
        detail = f"{_RESULTS[claimed]} on the hub, but {_RESULTS[real.pop()]} on the workers"
        yield Violation(Breach.WRONG_RESULT, name, detail)


def _present_copies(scene: Scene, history: History) -> list[Copy]:
    uids: set[str] = set()
    for worker in scene.workers.values():
        uids.update(map(id_of, worker.jobs.values()))
        uids.update(copy.uid for copy in history.runners(worker))
    return [history.copies[uid] for uid in sorted(uids) if uid in history.copies]


def _is_wanted(copy: Copy, job: Object | None, siblings: list[Copy]) -> bool:
    """A finished job's own copy stays for its logs, and an unfinished job has its latest."""
    if job is None:
        return False
    if kind_of(job).result(job):
        return copy.succeeded is not None
    return copy.attempt == max(sibling.attempt for sibling in siblings)
