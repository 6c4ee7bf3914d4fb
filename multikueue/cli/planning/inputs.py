"""From what the user named to set-ups, traces and dispatchers."""

import re
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from multikueue.cli.client import connection, terminal
from multikueue.cli.client.progress import progress
from multikueue.kube.files.manifests import SUFFIXES
from multikueue.kube.files.settings_file import read_settings
from multikueue.model.durations import parse_duration
from multikueue.model.errors import Problem
from multikueue.sandbox.manifests import CONFIGS
from multikueue.sim.planner.folders import load_file_in, read_setup
from multikueue.sim.planner.replay import DISPATCHERS, HUB
from multikueue.sim.planner.setup import Setup
from multikueue.sim.planner.traces import alibaba, csv_file
from multikueue.sim.planner.traces.generator import Load, generate
from multikueue.sim.planner.traces.history import read_history
from multikueue.sim.planner.traces.table import Table
from multikueue.sim.planner.traces.trace import Trace

EXAMPLE = CONFIGS / "planning" / "example"

_MOST_SEEDS = 1000
_ONLY_FOR_LOADS = "--seeds is for a generated load, and this trace is the same each time"


def dispatchers(names: Sequence[str], baselines: bool) -> list[str]:
    for name in names:
        if name not in DISPATCHERS:
            raise Problem(f"no dispatcher is named {name!r}; there are {', '.join(DISPATCHERS)}")
    return list(DISPATCHERS if baselines else dict.fromkeys(names or [HUB]))


def setups(places: Sequence[Path], changes: Sequence[Path], shrink: float) -> list[Setup]:
    terminal.show_warnings()
    if changes and _is_node_list(places[0]):
        raise Problem(f"--change needs a folder of manifests to change, and {places[0]} is not one")
    found = [
        alibaba.read_fleet(Table(place), shrink)
        if _is_node_list(place)
        else read_setup(place).shrunk(shrink)
        for place in places
    ]
    found += (read_setup(places[0], change).shrunk(shrink) for change in changes)
    if len({each.name for each in found}) < len(found):
        paths = (*map(str, places), *(f"+ {change}" for change in changes))
        found = [replace(each, name=path) for each, path in zip(found, paths, strict=True)]
    return found


def _is_node_list(place: Path) -> bool:
    return place.suffix.lower() == ".csv"


def traces(
    file: Path | None, places: Sequence[Path], setup: Setup, seeds: str | None
) -> list[Trace]:
    """All set-ups get the same jobs, so only the first has a say in them."""
    if file and file.suffix.lower() not in SUFFIXES:
        if seeds is not None:
            raise Problem(_ONLY_FOR_LOADS)
        if alibaba.is_pod_list(table := Table(file)):
            return [alibaba.read_pods(table, setup.local_queues)]
        return [csv_file.read_jobs(table)]
    file, *others = [file] if file else map(load_file_in, places)
    load = read_settings(Load, file, environment={})
    for other in others:
        if other and read_settings(Load, other, environment={}) != load:
            terminal.note(f"All set-ups get the same jobs, so {other} is used only as --trace.")
    source = "the example's load" if file and file.parent == EXAMPLE else file or "the default load"
    return [generate(load, setup, seed, str(source)) for seed in _seeds(seeds or "1")]


def history(
    since: str,
    seeds: str | None,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
) -> Trace:
    if seeds is not None:
        raise Problem(_ONLY_FOR_LOADS)
    seconds, found = parse_duration(since, "--history"), list[Trace]()

    async def read(hub: connection.Hub) -> bool:
        with progress("Reading the hub's jobs") as advance:
            found.append(await read_history(hub.client, namespace or "", seconds, advance))
        return True

    connection.run(kubeconfig, context, namespace, read)
    return found[0]


def _seeds(text: str) -> range:
    ends = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", text)
    seeds = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
    if not 1 <= len(seeds) <= _MOST_SEEDS:
        wanted = f"a seed, such as 7, or a range of at most {_MOST_SEEDS}, such as 1-10"
        raise Problem(f"--seeds: {reprlib.repr(text)} is not {wanted}")
    return seeds
