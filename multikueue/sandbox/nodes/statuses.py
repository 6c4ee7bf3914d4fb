"""The statuses that a kubelet reports for a pod. All of a pod's containers act as one."""

from dataclasses import dataclass

from multikueue.host.ports import LOOPBACK
from multikueue.model.conditions import condition
from multikueue.model.objects import Object, format_time


@dataclass(frozen=True)
class Start:
    """One start of a pod's containers."""

    at: float
    restarts: int = 0


def running(pod: Object, start: Start) -> Object:
    state = {"running": {"startedAt": format_time(start.at)}}
    return _status(pod, start, "Running", state, start.at)


def exited(pod: Object, start: Start, exit_code: int, now: float, *, final: bool) -> Object:
    """Unless it is `final`, the containers are about to be restarted."""
    phase = "Running" if not final else "Failed" if exit_code else "Succeeded"
    return _status(pod, start, phase, _terminated(start.at, exit_code, now), now)


def without_image(pod: Object, now: float) -> Object:
    def waiting(container: Object) -> Object:
        message = f'Back-off pulling image "{container["image"]}"'
        state = {"waiting": {"reason": "ImagePullBackOff", "message": message}}
        return _container(container, state, 0)

    containers = [*map(waiting, pod["spec"]["containers"])]
    return _status(pod, Start(now), "Pending", {}, now) | {"containerStatuses": containers}


def rejected(message: str) -> Object:
    return {"phase": "Failed", "reason": "InvalidSimulation", "message": message}


def _status(pod: Object, start: Start, phase: str, state: Object, now: float) -> Object:
    is_ready = "running" in state
    has_ended = phase in ("Succeeded", "Failed")
    reason = "" if is_ready else "PodCompleted" if has_ended else "ContainersNotReady"

    def init_status(container: Object) -> Object:
        if container.get("restartPolicy") == "Always":  # a sidecar
            return _container(container, state, 0)
        return _container(container, _terminated(start.at, 0, start.at), 0)

    status = {
        "phase": phase,
        "hostIP": LOOPBACK,
        "conditions": [
            condition("Initialized", True, "", "", start.at),
            condition("ContainersReady", is_ready, reason, "", now),
            condition("Ready", is_ready, reason, "", now),
        ],
        "initContainerStatuses": [init_status(c) for c in pod["spec"].get("initContainers", ())],
        "containerStatuses": [
            _container(c, state, start.restarts) for c in pod["spec"]["containers"]
        ],
    }
    return status if start.restarts else status | {"startTime": format_time(start.at)}


def _container(container: Object, state: Object, restarts: int) -> Object:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "state": state,
        "ready": "running" in state,
        "started": "running" in state,
        "restartCount": restarts,
    }


def _terminated(started: float, exit_code: int, now: float) -> Object:
    return {
        "terminated": {
            "exitCode": exit_code,
            "reason": "Error" if exit_code else "Completed",
            "startedAt": format_time(started),
            "finishedAt": format_time(now),
        }
    }
