"""Of all an attempt's pods and containers, the one whose end says most about it."""

from collections.abc import Iterator, Sequence

from multikueue.dispatch.jobs.records import Remains
from multikueue.model.objects import Object, annotations_of, dig
from multikueue.model.paths import find
from multikueue.model.pods.phases import has_ended
from multikueue.model.text import clipped

LOG_LINES = 50
LOG_BYTES = 4096

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_FIRST_CONTAINER = ("spec", "containers", 0, "name")
_NO_CONTROLS = {code: None for code in (*range(32), 127) if chr(code) not in "\t\n\r\x1b"}


def remains_of(pods: Sequence[Object], *, has_failed: bool) -> Remains:
    """In a job that failed, the first to fail, which the others may only have followed.

    In one that is being stopped, the first by name that still runs.
    """
    pods = sorted(pods, key=lambda pod: pod["metadata"]["name"])
    failures = sorted((each for pod in pods for each in _failures(pod)), key=lambda each: each[0])
    failed = [remains for _, remains in failures]
    live = [pod for pod in pods if not has_ended(pod)]
    others = sorted(map(as_it_stands, live), key=lambda each: not each.is_running)
    return next(iter(failed + others if has_failed else others + failed), Remains())


def as_it_stands(pod: Object, container: str = "") -> Remains:
    """Of that container, or else of the one that is at work."""
    statuses = {each.get("name", ""): each for each in _statuses(pod)}
    if not container:
        main = annotations_of(pod).get(_DEFAULT_CONTAINER), find(pod, _FIRST_CONTAINER)
        names = [str(name) for name in (*main, *statuses) if name in statuses]
        running = (name for name in names if "running" in (statuses[name].get("state") or {}))
        container = next(running, names[0] if names else "")
    return _remains(pod, container, dig(statuses.get(container), "state") or {})


def kept_log(tail: bytes) -> str:
    """As text of at most `LOG_BYTES`, without the control characters that JSON would swell."""
    text = tail.decode(errors="replace").translate(_NO_CONTROLS)
    lines = "\n".join(text.removesuffix("\n").split("\n")[-LOG_LINES:])
    return lines.encode()[-LOG_BYTES:].decode(errors="ignore")


def _failures(pod: Object) -> Iterator[tuple[str, Remains]]:
    """Each with when it ended, or with what sorts last if that is not known."""
    found = False
    for status in _statuses(pod):
        for which in ("state", "lastState"):
            if dig(status, which, "terminated", "exitCode"):
                at, found = status[which]["terminated"].get("finishedAt") or "?", True
                yield at, _remains(pod, status["name"], status[which], which == "lastState")
                break
    if not found and dig(pod, "status", "phase") == "Failed":
        yield "?", _remains(pod, "", {})


def _statuses(pod: Object) -> list[Object]:
    fields = ("containerStatuses", "initContainerStatuses")  # a sidecar is ended by the others
    return [each for field in fields for each in dig(pod, "status", field) or ()]


def _remains(pod: Object, container: str, state: Object, restarted: bool = False) -> Remains:
    """The pod's own reason, such as `Evicted`, says more than its container's."""
    status, detail = pod.get("status") or {}, state.get("terminated") or state.get("waiting") or {}
    told = status if status.get("reason") else detail
    return Remains(
        pod=pod["metadata"]["name"],
        container=container,
        node=dig(pod, "spec", "nodeName") or "",
        exit_code=detail.get("exitCode"),
        reason=clipped(": ".join(filter(None, (told.get("reason"), told.get("message"))))),
        is_running="running" in state,
        restarted=restarted,
    )
