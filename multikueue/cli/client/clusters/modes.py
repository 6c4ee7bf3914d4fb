"""`multikueue cluster cordon`, `uncordon`, `drain`, `declare-dead` and `remove`"""

import asyncio

from multikueue.cli.client import terminal
from multikueue.cli.client.clusters.evacuation import read_evacuation, show_fates
from multikueue.cli.client.confirmation import confirm
from multikueue.cli.client.connection import Hub, will_pass
from multikueue.cli.client.fleet.capacity import cluster_in, read_top
from multikueue.cli.text import counted
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.reports.fleet_reports import ClusterUse, Evacuee
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, dig, labels_of
from multikueue.model.resources import KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER, SECRET

_LOOK_SECONDS = 0.25


async def cordon(hub: Hub, name: str) -> bool:
    cluster = await _alive(hub, name)
    await _set_mode(hub, name, Mode.CORDONED)
    terminal.say(f"cluster/{name} cordoned; it keeps its {counted(cluster.jobs, 'job')}")
    return True


async def uncordon(hub: Hub, name: str) -> bool:
    cluster_in(await read_top(hub), name)
    await _set_mode(hub, name, Mode.OPEN)
    terminal.say(f"cluster/{name} uncordoned")
    return True


async def drain(hub: Hub, name: str, yes: bool) -> bool:
    await _alive(hub, name)
    if stopped := await _show_drain(hub, name):
        await confirm(f"Stop {counted(len(stopped), 'job')} on {name}?", yes=yes)
    if not yes:
        await _ask_about_latecomers(hub, name, stopped)
    await _set_mode(hub, name, Mode.DRAINING)
    await _until_empty(hub, name, Mode.DRAINING)
    terminal.say(f"cluster/{name} drained; it gets no jobs until `multikueue cluster uncordon`")
    return True


async def declare_dead(hub: Hub, name: str, yes: bool) -> bool:
    cluster_in(await read_top(hub), name)
    await _set_mode(hub, name, Mode.DEAD, dry_run=True)  # so that a refusal comes before a question
    jobs = (await read_evacuation(hub, name)).jobs
    show_fates(jobs, spare_tied=False)
    terminal.say(
        f"This queues {counted(len(jobs), 'job')} again. The hub cannot stop anything on {name}:"
        " if it is only cut off, its jobs will run twice, and both runs may write the same data."
    )
    await confirm(f"Declare {name} dead?", yes=yes)
    await _set_mode(hub, name, Mode.DEAD)
    await _until_empty(hub, name, Mode.DEAD)
    terminal.say(f"cluster/{name} declared dead")
    return True


async def remove(hub: Hub, name: str, yes: bool) -> bool:
    cluster, path = cluster_in(await read_top(hub), name), MULTIKUEUE_CLUSTER.path(name=name)
    registration = await hub.client.get(path)
    mode = Mode.DEAD if cluster.mode == Mode.DEAD else Mode.REMOVING
    if mode is Mode.REMOVING:
        stopped = await _show_drain(hub, name)
        if cluster.jobs or cluster.objects != 0:
            question = f"Stop {counted(len(stopped), 'job')} on {name}, and delete its jobs' logs?"
            await confirm(question, yes=yes)
        if not yes:
            await _ask_about_latecomers(hub, name, stopped)
        await _set_mode(hub, name, mode)
    await _until_empty(hub, name, mode)
    await hub.client.delete(path, uid=registration["metadata"]["uid"])
    await _forget_credentials(hub, registration)
    terminal.say(f"cluster/{name} removed; a hub with `--worker {name}=...` would add it again")
    if mode is Mode.DEAD:
        terminal.note(
            "If it comes back, the hub's jobs and their pods' finalizers are still there;"
            ' see "Cleaning up without the hub" in docs/admin/workers.md.'
        )
    return True


async def _forget_credentials(hub: Hub, registration: Object) -> None:
    """Only a Secret that `cluster add` made."""
    source = dig(registration, "spec", "clusterSource", "kubeConfig") or {}
    if source.get("locationType") == "Secret":
        path = SECRET.path(KUEUE_NAMESPACE, source["location"])
        if labels.ACCOUNT in labels_of(await hub.client.find(path) or {}):
            await hub.client.delete(path)


async def _alive(hub: Hub, name: str) -> ClusterUse:
    cluster = cluster_in(await read_top(hub), name)
    if cluster.mode == Mode.DEAD:
        raise Problem(f"cluster {name} was declared dead; `multikueue cluster uncordon` ends that")
    return cluster


async def _set_mode(hub: Hub, name: str, mode: Mode, *, dry_run: bool = False) -> None:
    notes = {labels.CLUSTER_MODE: None if mode is Mode.OPEN else mode}
    path, query = MULTIKUEUE_CLUSTER.path(name=name), {"dryRun": "All"} if dry_run else None
    await hub.client.patch(path, {"metadata": {"annotations": notes}}, query)


async def _show_drain(hub: Hub, name: str) -> list[Evacuee]:
    """Returns the jobs that it would stop."""
    jobs = (await read_evacuation(hub, name)).jobs
    show_fates(jobs, spare_tied=True)
    return [job for job in jobs if not job.is_tied_down]


async def _ask_about_latecomers(hub: Hub, name: str, agreed: list[Evacuee]) -> None:
    """Those that came while a question was open. A cordon keeps any more from coming."""
    if was_open := cluster_in(await read_top(hub), name).mode == Mode.OPEN:
        await _set_mode(hub, name, Mode.CORDONED)
    try:
        known = {(job.namespace, job.name) for job in agreed}
        jobs = (job for job in (await read_evacuation(hub, name)).jobs if not job.is_tied_down)
        if late := [job for job in jobs if (job.namespace, job.name) not in known]:
            show_fates(late, spare_tied=True)
            await confirm(f"Also stop {counted(len(late), 'job')} that came since?", yes=False)
    except BaseException:
        if was_open:
            await _set_mode(hub, name, Mode.OPEN)
        raise


async def _until_empty(hub: Hub, name: str, mode: Mode) -> None:
    """The hub does the work, so Ctrl-C ends only the waiting."""
    said = ""
    while True:
        try:
            top = await read_top(hub)
        except Problem as problem:
            if not will_pass(problem):
                raise
            progress = f"waiting for the hub: {problem}"
        else:
            cluster = cluster_in(top, name)
            if cluster.mode != mode:
                raise Problem(f"someone has made cluster {name} {cluster.mode} meanwhile")
            if not cluster.jobs and (mode is not Mode.REMOVING or cluster.objects == 0):
                return
            progress = _progress(cluster, top.paused)
        if progress != said:
            terminal.note(said := progress)
        await asyncio.sleep(_LOOK_SECONDS)


def _progress(cluster: ClusterUse, paused: bool) -> str:
    jobs = f"waiting for {counted(cluster.jobs, 'job')} on {cluster.name}"
    if cluster.mode == Mode.DEAD:
        return jobs
    if cluster.trouble:
        way_out = "if it is gone for good, use `multikueue cluster declare-dead`"
        return f"waiting for {cluster.name} to connect ({cluster.trouble}); {way_out}"
    if not cluster.jobs:
        return f"waiting for {counted(cluster.objects or 0, 'object')} to go from {cluster.name}"
    return f"{jobs}; the fleet is paused, so none is stopped" if paused else jobs
