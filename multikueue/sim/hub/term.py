"""One term of leadership: the real dispatcher, run as `hub.leadership` runs it."""

from collections.abc import Sequence

import msgspec

from multikueue.dispatch.actions import Action, Creation, Expire, Identified, Prepare, Request, Save
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import ClusterRecord, JobRecord
from multikueue.dispatch.policy import Policy
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import key_of
from multikueue.model.resources import JOB, MULTIKUEUE_CLUSTER
from multikueue.sim.hub.link import Link
from multikueue.sim.hub.store import Address, Entry, Etcd, Staging
from multikueue.sim.hub.wire import Wire
from multikueue.sim.timeline import Alarm, Process, Step, Timeline

HUB_ID = "simulated"

_record_decoder = msgspec.json.Decoder(JobRecord)


def record_of(entry: Entry) -> JobRecord:
    return _record_decoder.decode(entry.record)


def job_of(entry: Entry) -> Job:
    """As a reader sees it, who is not shown the dispatcher's own."""
    obj, kind = entry.obj, KINDS[JOB]
    uid, ask = obj["metadata"]["uid"], read_ask(kind, obj)
    return Job(kind, key_of(obj), uid, ask, record_of(entry), obj["status"])


class Term:
    def __init__(
        self, timeline: Timeline, etcd: Etcd, policy: Policy, wires: Sequence[Wire], stepped: Step
    ) -> None:
        """`stepped` is called for each thing that it is told, and for each that it emits."""
        self.process = etcd.leader = Process(timeline)
        self.store = Staging(self.process, etcd, self.end)
        self.dispatcher = Dispatcher(
            HUB_ID,
            policy,
            now=lambda: timeline.now,
            emit=self._carry_out,
            preferred=[wire.cluster.name for wire in wires],
        )
        self.explainer = self.dispatcher.explainer
        self.links = {w.cluster.name: Link(self.process, w, self._events, HUB_ID) for w in wires}
        self._timeline = timeline
        self._stepped = stepped
        self._alarm = Alarm(self.process, self._settle)
        for address in sorted(self.store.latest, key=lambda each: (each[0] in KINDS, each[1])):
            self._tell(address, self.store.latest[address])

    def end(self) -> None:
        self.process.alive = False
        for link in self.links.values():
            link.close()

    def put(self, address: Address, entry: Entry) -> None:
        self.store.stage(address, entry)
        self._tell(address, entry)

    def delete_job(self, address: Address) -> None:
        uid = self.store.latest[address].obj["metadata"]["uid"]
        self.store.stage(address, None)
        self._events().job_deleted(uid)

    def _tell(self, address: Address, entry: Entry) -> None:
        resource, key = address
        if resource in KINDS:
            self._events().job_changed(KINDS[resource], entry.obj, record_of(entry))
        else:
            known = msgspec.json.decode(entry.record, type=ClusterRecord | None)
            self._events().configure(resource, key, entry.obj, known.cluster_id if known else None)

    def _events(self) -> Dispatcher:
        self._stepped()
        self._settle_soon()
        return self.dispatcher

    def _settle_soon(self) -> None:
        self._alarm.set(self._timeline.now + self._timeline.dice.seconds(0.0001, 0.005))

    def _settle(self) -> None:
        due = self.dispatcher.settle()
        if due is not None and due <= self._timeline.now:
            self._settle_soon()
        else:
            self._alarm.set(due)

    def _carry_out(self, action: Action) -> None:
        self._stepped()
        store = self.store
        match action:
            case Save(kind, key, record, status):
                job = store.latest[kind.resource, key].obj | {"status": status}
                store.stage((kind.resource, key), Entry(job, msgspec.json.encode(record)))
            case Request():
                self._send(action)
            case Expire(kind, key):
                store.stage((kind.resource, key), None)
            case Identified(cluster, cluster_id):
                address = MULTIKUEUE_CLUSTER, ("", cluster)
                known = msgspec.json.encode(ClusterRecord(cluster_id=cluster_id))
                store.stage(address, Entry(store.latest[address].obj, known))

    def _send(self, request: Request) -> None:
        link, what = self.links[request.cluster], type(request).__name__
        self._timeline.tell("hub", f"asks {request.cluster} to {what} {request.key[1]}")
        job = None
        if isinstance(request, Creation):
            job = self.store.latest[request.kind.resource, request.key].obj
        let_go = link.send(request, job)
        if isinstance(request, Prepare):
            let_go()
        else:
            self.store.barrier(let_go)
