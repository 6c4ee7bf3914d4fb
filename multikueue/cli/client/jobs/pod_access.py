"""`multikueue exec` and `port-forward`: kubectl, with the user's own context for the cluster."""

import asyncio
import re
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from click.exceptions import Exit

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.lookup import the_job
from multikueue.cli.client.jobs.pod_logs import pods_of
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, annotations_of, dig, key_of, labels_of
from multikueue.model.paths import find

_LEADING_ROLES = {"head", "master", "launcher"}
_ROLE_LABELS = ("ray.io/node-type", "training.kubeflow.org/job-role")
_PODS_NAMED = 8
_WAY_IN = "give your own with --cluster-context or --cluster-kubeconfig"


@dataclass(frozen=True)
class Route:
    """What the user has said of the way to a job's pod."""

    job: str
    pod: str | None
    kubeconfig: str | None
    context: str | None


async def run_kubectl(hub: Hub, route: Route, verb: Sequence[str], rest: Sequence[str]) -> bool:
    """As `kubectl VERB... POD REST...`, with whose exit status it ends."""
    if (program := shutil.which("kubectl")) is None:
        raise Problem("this command runs kubectl, which is not on PATH")
    job = await the_job(hub, route.job)
    pod = _chosen_pod(job, await pods_of(hub, job), route.pod)
    kubectl = [program, *([f"--kubeconfig={route.kubeconfig}"] if route.kubeconfig else ())]
    context, (namespace, name) = await _context_for(kubectl, route, pod), key_of(pod)
    terminal.note(f"pod {name} on {annotations_of(pod)[labels.POD_CLUSTER]}, by context {context}")
    place = f"--context={context}", f"--namespace={namespace}"
    child = await asyncio.create_subprocess_exec(*kubectl, *place, *verb, f"pod/{name}", *rest)
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(each, _pass_on, child, each)
    code = await child.wait()
    raise Exit(code if code >= 0 else 128 - code)


def _pass_on(child: asyncio.subprocess.Process, number: int) -> None:
    if child.returncode is None:
        child.send_signal(number)


def _chosen_pod(job: JobRow, pods: list[Object], asked: str | None) -> Object:
    """By default the one that leads the others, or else the first by name."""
    running = {key_of(pod)[1]: pod for pod in pods if dig(pod, "status", "phase") == "Running"}
    if not running:
        raise Problem(f"job {job.short_title} has no running pod. It is {job.news}")
    names = sorted(running, key=lambda name: (not _leads(running[name]), name))
    if asked is not None and asked not in running:
        some = ", ".join(names[:_PODS_NAMED]) + (" and more" if names[_PODS_NAMED:] else "")
        raise Problem(f"job {job.short_title} has no running pod named {asked}; it has {some}")
    return running[asked or names[0]]


def _leads(pod: Object) -> bool:
    return any(labels_of(pod).get(label) in _LEADING_ROLES for label in _ROLE_LABELS)


async def _context_for(kubectl: Sequence[str], route: Route, pod: Object) -> str:
    cluster, faults = annotations_of(pod)[labels.POD_CLUSTER], []
    for context in [route.context] if route.context else await _likely(kubectl, route, cluster):
        try:
            await _check_has(kubectl, context, pod)
        except Problem as problem:
            faults.append(f"context {context}: {problem}")
        else:
            return context
    why = "; ".join(faults) or "none has that in its name"
    raise Problem(f"the job is on {cluster}, and no context leads there ({why}); {_WAY_IN}")


async def _likely(kubectl: Sequence[str], route: Route, cluster: str) -> list[str]:
    """Not all of them, since each try may run a sign-in plugin and calls on some cluster."""
    known = (await _output(*kubectl, "config", "get-contexts", "--output=name")).splitlines()
    if route.kubeconfig and len(known) == 1:
        return known
    as_word = re.compile(rf"(?<![a-z0-9]){re.escape(cluster)}(?![a-z0-9])")
    return sorted((name for name in known if as_word.search(name.lower())), key=len)


async def _check_has(kubectl: Sequence[str], context: str, pod: Object) -> None:
    """A pod's UID is in one cluster only, and to see it takes no right beyond the namespace."""
    namespace, name = key_of(pod)
    place = f"--context={context}", f"--namespace={namespace}", "--request-timeout=10s"
    text = await _output(*kubectl, *place, "get", f"pod/{name}", "--output=json")
    try:
        found = msgspec.json.decode(text)
    except msgspec.DecodeError:
        raise Problem("kubectl's answer is not JSON") from None
    if find(found, ("metadata", "uid")) != pod["metadata"]["uid"]:
        raise Problem(f"its pod {name} is another one")
    if labels.POD_CLUSTER in annotations_of(found):
        raise Problem("it is the hub")


async def _output(*command: str) -> str:
    child = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    try:
        out, err = await child.communicate()
    except asyncio.CancelledError:
        _pass_on(child, signal.SIGKILL)
        await child.wait()
        raise
    if child.returncode:
        raise Problem(err.decode(errors="replace").strip().rpartition("\n")[2] or "kubectl failed")
    return out.decode(errors="replace")
