"""A job that nears its end needs fewer places, since a pod that has succeeded is not made again.

So it can do without a host, as when an autoscaler removes a node that is idle. Any pod that it
makes later takes a place that has come free on its other hosts.
"""

from collections import Counter
from collections.abc import Collection, Iterable

from multikueue.admission.workloads import reclaimable_counts
from multikueue.agent.core.jobs.job_workload import admitted_counts
from multikueue.agent.core.pods.census import is_gated
from multikueue.model.kinds.builtin.pod_group import is_going
from multikueue.model.kueue.topology_assignments import Site, sites_of
from multikueue.model.labels import HOSTNAME, POD_SET
from multikueue.model.objects import Object, dig, labels_of


class Needs:
    def __init__(self, workload: Object, pods: Iterable[Object]) -> None:
        """`pods` are its live ones."""
        self._pods = [pod for pod in pods if not is_going(pod)]
        self._counts, done = admitted_counts(workload), reclaimable_counts(workload)
        live = Counter(labels_of(pod).get(POD_SET) for pod in self._pods)
        self._places = {
            name: max(count - done.get(name, 0), min(count, live[name]))
            for name, count in self._counts.items()
        }
        sites = sites_of(workload["status"]["admission"])
        self.sites = {name: site for name, site in sites.items() if self._places.get(name, 1)}
        """Of the pod sets that are not over."""

    def without(self, hosts: Collection[str]) -> dict[str, Site] | None:
        """The sites less these hosts, if that leaves enough."""
        left = {
            name: site._replace(pods=tuple(each for each in site.pods if each[0][-1] not in hosts))
            for name, site in self.sites.items()
        }
        return left if all(self._suffices(*each) for each in left.items()) else None

    def host_to_replace(self, failed: list[str]) -> str | None:
        """One of these, if it can do without the rest. One that has pods goes first."""
        if len(failed) == 1:
            return failed[0]
        busy = {dig(pod, "spec", "nodeSelector", HOSTNAME) for pod in self._pods}
        order = sorted(failed, key=lambda host: host not in busy)
        return next((host for host in order if self.without({*failed} - {host})), None)

    def has_outgrown(self, pod_set: str, *, in_slices: bool) -> bool:
        """Its new pods need the places that it gave up. Any other might break a slice."""
        if not self._suffices(pod_set, self.sites[pod_set]):
            return True
        new = (pod for pod in self._pods if is_gated(pod))
        return in_slices and any(labels_of(pod).get(POD_SET) == pod_set for pod in new)

    def shrunken(self) -> list[str]:
        return [n for n, site in self.sites.items() if site.size < self._counts.get(n, 0)]

    def _suffices(self, pod_set: str, site: Site) -> bool:
        return site.size >= self._places.get(pod_set, 1)
