"""Changes to the sites of a Workload that holds quota: once its nodes come, and when one fails."""

from collections.abc import Iterable, Mapping
from functools import cache, partial

from msgspec.structs import replace

from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.terrain import Footprint
from multikueue.admission.reasons import Reason, Remark
from multikueue.admission.topology.demand import why_unusable
from multikueue.admission.topology.repair import replace_host
from multikueue.admission.topology.siting import Shortfall, Siting, parties_of
from multikueue.admission.workloads import footprint_in
from multikueue.agent.core.configuration import Configuration
from multikueue.agent.core.jobs import job_control
from multikueue.agent.core.jobs.job_workload import admitted_counts
from multikueue.agent.core.pods.census import Census
from multikueue.agent.core.status import transitions
from multikueue.agent.core.status.draft import Draft
from multikueue.agent.core.topology.health import failed_hosts
from multikueue.agent.core.topology.shrinking import Needs
from multikueue.agent.core.topology.survey import Survey
from multikueue.model.kueue.topology_assignments import Site, encode_site, is_unplaced
from multikueue.model.objects import Key, Object, key_of, parse_time, version_of
from multikueue.model.pods.pod_sets import PodSet
from multikueue.model.selectors import Toleration
from multikueue.model.workload_states import assignments_of, checks_of

_LONGEST_PAUSE_SECONDS = 30


class Revisions:
    def __init__(
        self, configuration: Configuration, flavors: Mapping[Key, Object], census: Census
    ) -> None:
        self._configuration = configuration
        self._graph = configuration.graph
        self._terrain = configuration.terrain
        self._flavors = flavors
        self._census = census
        self._unstored: dict[Key, tuple[str, Object]] = {}
        """Each revised admission, with the version of the Workload that it is to replace."""
        self._surveys: dict[Key, Survey] = {}

    def footprint(self, workload: Object) -> Footprint:
        """Until a revision's write has landed or no longer can, both its sites and the old ones."""
        stored, revised = self._survey(workload).footprint, self._revised(workload)
        return stored | footprint_in(revised) if revised else stored

    def forget(self, key: Key) -> None:
        self._unstored.pop(key, None)
        self._surveys.pop(key, None)

    def hosts_changed(self, key: Key) -> None:
        if survey := self._surveys.get(key):
            survey.hosts_changed()

    def place(self, draft: Draft) -> bool:
        """For a Workload whose checks are ready. Returns whether it now has all of its sites."""
        if not is_unplaced(draft.status["admission"]):
            return True
        if self._revised(draft.workload) is None:
            if isinstance(sites := self._first_sites(draft.workload), Reason):
                draft.set("Admitted", False, "PendingDelayedTopologyRequests", str(sites))
                _try_again(draft)
                return False
            self._revise(draft.workload, sites)
        draft.put("admission", self._revised(draft.workload))
        return True

    def mend(self, draft: Draft) -> None:
        """For an admitted Workload. A failed host is first recorded, and then replaced."""
        workload, holder = draft.workload, self._graph.holders.get(key_of(draft.workload))
        if holder is None or not holder.footprint or self._terrain.obstacle:
            return
        if self._revised(workload) is None and (why := self._try_to_mend(draft)):
            transitions.evict(draft, "NodeFailures", why)
        if revised := self._revised(workload):
            draft.put("admission", revised)
            draft.put("unhealthyNodes", None)

    def _try_to_mend(self, draft: Draft) -> str | None:
        """Returns why it cannot run on."""
        workload, pods = draft.workload, self._pods_of(draft.workload)
        pod_sets = cache(partial(self._pod_sets, workload))

        def tolerations_of(name: str) -> tuple[Toleration, ...]:
            return pod_sets()[name].tolerations

        hosts = self._terrain.hosts
        if self._survey(workload).is_sound(admitted_counts(workload), hosts, tolerations_of):
            draft.put("unhealthyNodes", None)
            return None
        # The draft may know of pods that have succeeded since the Workload was stored.
        needs = Needs(workload | {"status": draft.status}, pods)
        for name in needs.shrunken():
            locality = pod_sets()[name].locality
            if needs.has_outgrown(name, in_slices=bool(locality and locality.layers)):
                return f"Pod set {name} has new pods, and has lost the nodes that they need"
        failed = failed_hosts(needs.sites, hosts, pods, tolerations_of)
        if failed and (host := needs.host_to_replace(failed)) is None:
            return f"Nodes {', '.join(failed)} have failed"
        recorded = [{"name": each} for each in failed]
        if not failed or draft.status.get("unhealthyNodes") != recorded:
            draft.put("unhealthyNodes", recorded)
            return None
        assert host
        left = needs.without({*failed} - {host}) or needs.sites
        found = self._with_layouts(workload, {name: pod_sets()[name] for name in left})
        new = found if isinstance(found, Reason) else replace_host(self._terrain, found, left, host)
        if (sites := needs.without(failed) if isinstance(new, Reason) else left | new) is None:
            return f"Node {host} has failed, and cannot be replaced: {new}"
        self._revise(workload, sites)
        return None

    def _survey(self, workload: Object) -> Survey:
        key, admission = key_of(workload), workload["status"]["admission"]
        survey = self._surveys.pop(key, None)
        if survey is None or survey.admission != admission:
            survey = Survey(admission)
        if survey.footprint:
            self._surveys[key] = survey
        return survey

    def _pods_of(self, workload: Object) -> Iterable[Object]:
        return self._census.members.get(key_of(workload), {}).values()

    def _first_sites(self, workload: Object) -> dict[str, Site] | Reason:
        if self._terrain.obstacle:
            return Remark(f"the nodes are not known: {self._terrain.obstacle}")
        pod_sets = self._pod_sets(workload)
        unplaced = {
            part["name"]: replace(pod_sets[part["name"]], count=part["count"])
            for part in assignments_of(workload)
            if part.get("delayedTopologyRequest") == "Pending"
        }
        if isinstance(wanted := self._with_layouts(workload, unplaced), Reason):
            return wanted
        siting = Siting(self._terrain, parties_of(wanted))
        sites = siting.place()
        return siting.explain(sites, has_quota=True) if isinstance(sites, Shortfall) else sites

    def _pod_sets(self, workload: Object) -> dict[str, PodSet]:
        """With the selectors and tolerations of its flavors and checks."""
        specs = [
            each | {"template": job_control.as_admitted(workload, each, self._flavors)}
            for each in workload["spec"]["podSets"]
        ]
        admitted = workload | {"spec": workload["spec"] | {"podSets": specs}}
        return {each.name: each for each in self._configuration.shape_of(admitted).pod_sets}

    def _with_layouts(
        self, workload: Object, pod_sets: dict[str, PodSet]
    ) -> list[tuple[PodSet, Layout]] | Reason:
        found = []
        for part in assignments_of(workload):
            if pod_set := pod_sets.get(part["name"]):
                layouts = map(self._graph.layout, part.get("flavors", {}).values())
                if (layout := next(filter(None, layouts), None)) is None:
                    return Remark(f"the flavor of pod set {pod_set.name} has lost its Topology")
                if fault := pod_set.locality and why_unusable(pod_set.locality, layout.levels):
                    return Remark(f"flavor {layout.flavor.name}: {fault}")
                found.append((pod_set, layout))
        return found

    def _revise(self, workload: Object, sites: dict[str, Site]) -> None:
        def revised(part: Object) -> Object:
            if (site := sites.get(part["name"])) is None:
                return part
            ready = {"delayedTopologyRequest": "Ready"} if "delayedTopologyRequest" in part else {}
            return part | ready | {"topologyAssignment": encode_site(site)}

        key, admission = key_of(workload), workload["status"]["admission"]
        parts = [revised(part) for part in admission["podSetAssignments"]]
        self._unstored[key] = version_of(workload), admission | {"podSetAssignments": parts}
        if holder := self._graph.holders.get(key):
            self._graph.hold(replace(holder, footprint=self.footprint(workload)))

    def _revised(self, workload: Object) -> Object | None:
        version, admission = self._unstored.get(key := key_of(workload), ("", None))
        if admission and version != version_of(workload):
            del self._unstored[key]
            return None
        return admission


def _try_again(draft: Draft) -> None:
    """Soon at first, since nodes join just after they are reported as provisioned."""
    times = (parse_time(check["lastTransitionTime"]) for check in checks_of(draft.workload))
    waited = draft.now - max(times, default=draft.now)
    draft.is_due(draft.now + min(max(1, waited / 2), _LONGEST_PAUSE_SECONDS))
