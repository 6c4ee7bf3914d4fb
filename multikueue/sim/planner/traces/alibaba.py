"""The pod list and node list of `cluster-trace-gpu-v2023`, in github.com/alibaba/clusterdata.

It was published with Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import cycle

from multikueue.dispatch.policy import Policy
from multikueue.model import resources
from multikueue.model.errors import Problem
from multikueue.model.hardware.accelerators import PORTABLE_LABEL
from multikueue.model.labels import DEFAULT_QUEUE
from multikueue.model.objects import Key, Object
from multikueue.model.quantity import format_amount
from multikueue.model.resources import Resource
from multikueue.sim.planner.setup import Objects, Setup, WorkerSetup, divided
from multikueue.sim.planner.traces.table import Row, Table, number, whole
from multikueue.sim.planner.traces.trace import GPU, Submission, Trace

_POD_COLUMNS = ("cpu_milli", "memory_mib", "num_gpu", "qos")
_TIMES = ("creation_time", "scheduled_time", "deletion_time")
_NODE_COLUMNS = ("cpu_milli", "memory_mib", "gpu", "model")
_TEAMS = ("ls", "be", "burstable", "guaranteed")
"""It names no teams, so its classes of service stand in for them."""
_NONE = ("", "nan")
_MIB = 2**20


def is_pod_list(table: Table) -> bool:
    return "gpu_milli" in table.columns


def read_pods(table: Table, queues: Sequence[Key]) -> Trace:
    """A pod goes to the team that is named for its class of service, or else to each in turn."""
    table.require((*_POD_COLUMNS, *_TIMES), "use a list that has times, such as the default one")
    rows, by_team, turns = list(table.rows()), {key[0]: key for key in queues}, cycle(queues)
    ran = [row for row in rows if row.cells.get("scheduled_time", "") not in _NONE]
    jobs = [_job(r, by_team.get(r.cells.get("qos", "").lower()) or next(turns)) for r in ran]
    jobs = [job for job in jobs if job.requests]
    counts = {
        "were never scheduled, so have no length, and are left out": len(rows) - len(ran),
        "ask for no resources, and are left out": len(ran) - len(jobs),
        "share a GPU, and here take a whole one": sum(
            0 < row.get("gpu_milli", number, 0.0) < 1000 for row in ran
        ),
    }
    return Trace(
        str(table.path), jobs, [f"pods that {what}: {n}" for what, n in counts.items() if n]
    )


def read_fleet(table: Table, shrink: float) -> Setup:
    """One cluster for each GPU model and one of CPUs, in a cohort that all teams borrow from."""
    table.require(_NODE_COLUMNS, "a set-up is a folder, or Alibaba's node list")
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in table.rows():
        model = row.cells.get("model", "").lower()
        totals["cpu" if model in _NONE else model].update(_amounts(row, "gpu"))
    if not totals:
        raise Problem(f"{table.path} lists no nodes")
    for total in totals.values():  # before they are added up, so that the hub's quota is their sum
        for resource, amount in total.items():
            total[resource] = divided(amount, shrink)
    workers = [
        WorkerSetup(model, _queues(total, {PORTABLE_LABEL: model} if total[GPU] else {}))
        for model, total in totals.items()
    ]
    return Setup(table.path.stem, Policy(), _queues(sum(totals.values(), Counter()), {}), workers)


def _job(row: Row, queue: Key) -> Submission:
    created, scheduled, deleted = (row.need(column, number) for column in _TIMES)
    if deleted < scheduled:
        raise Problem(f"{row.place}: deletion_time is before scheduled_time")
    models = row.cells.get("gpu_spec", "").lower().split("|")
    return Submission(
        place=row.place,
        at=created,
        duration=deleted - scheduled,
        team=queue[0],
        queue=queue[1],
        requests=_amounts(row, "num_gpu"),
        accelerators=tuple(dict.fromkeys(model for model in models if model not in _NONE)),
    )


def _amounts(row: Row, gpus: str) -> dict[str, int]:
    cpu, memory = row.need("cpu_milli", whole), row.need("memory_mib", whole) * _MIB
    amounts = {"cpu": cpu, "memory": memory, GPU: row.need(gpus, whole)}
    return {resource: amount for resource, amount in amounts.items() if amount}


def _queues(total: Counter[str], node_labels: dict[str, str]) -> Objects:
    def quota(amounts: Counter[str]) -> Object:
        covered = ["cpu", "memory", GPU]
        entries = [{"name": r, "nominalQuota": format_amount(r, amounts[r])} for r in covered]
        flavors = [{"name": "nodes", "resources": entries}]
        return {"resourceGroups": [{"coveredResources": covered, "flavors": flavors}]}

    specs: dict[tuple[Resource, Key], Object] = {
        (resources.RESOURCE_FLAVOR, ("", "nodes")): {"nodeLabels": node_labels},
        (resources.COHORT, ("", "all")): quota(total),
    }
    for team in _TEAMS:
        borrower = quota(Counter()) | {"cohortName": "all", "namespaceSelector": {}}
        specs[resources.NAMESPACE, ("", team)] = {}
        specs[resources.CLUSTER_QUEUE, ("", team)] = borrower
        specs[resources.LOCAL_QUEUE, (team, DEFAULT_QUEUE)] = {"clusterQueue": team}
    return {
        (resource, key): {"metadata": {"namespace": key[0], "name": key[1]}, "spec": spec}
        for (resource, key), spec in specs.items()
    }
