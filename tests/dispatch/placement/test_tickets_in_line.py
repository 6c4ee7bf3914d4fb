"""The moment between a worker freeing quota and giving it to the next in its line."""

from multikueue.dispatch.actions import Enter, Prepare
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.objects import format_time
from multikueue.model.resources import WORKLOAD
from tests.dispatch.scripted_fleet import ScriptedFleet
from tests.hub.builders import GPU, job, manifest


def workload(name, marks=None, **top):
    pods = {"name": "main", "count": 1, "template": job(name, gpus=8)["spec"]["template"]}
    spec = {"queueName": "main", "podSets": [pods]}
    built = manifest(WORKLOAD, name, spec, namespace="team", **top)
    built["metadata"] |= {"uid": name, "labels": marks or {}, "creationTimestamp": format_time(0)}
    return built


def admitted():
    pods = {"name": "main", "flavors": {GPU: "gpus"}, "resourceUsage": {GPU: "8"}}
    return {
        "admission": {"clusterQueue": "team", "podSetAssignments": [pods]},
        "conditions": [
            condition(each, True, each, "", 0) for each in ("QuotaReserved", "Admitted")
        ],
    }


def fleet_with_a_ticket_in_line():
    fleet = ScriptedFleet(races={"jobsPerQueue": 1})
    fleet.add_worker("busy")
    fleet.show("busy", "running", workload("running", status=admitted()))
    fleet.show("busy", "waiting", workload("waiting"))
    entry = fleet.submit(8)
    assert isinstance(entry, Enter)
    marks = {labels.HUB_ID: "hub", labels.ORIGIN_UID: entry.key[1]}
    fleet.show("busy", entry.plan.name, ticket := workload(entry.plan.name, marks))
    return fleet, ticket


def test_neither_the_racer_nor_the_job_behind_it_is_sent_to_quota_that_its_ticket_is_due():
    fleet, _ = fleet_with_a_ticket_in_line()
    assert fleet.submit(8) is None
    assert fleet.show("busy", "running", None) is None


def test_a_racer_whose_ticket_is_due_but_not_admitted_still_takes_room_elsewhere():
    fleet, _ = fleet_with_a_ticket_in_line()
    fleet.show("busy", "running", None)
    fleet.add_worker("idle")
    request = fleet.wait(0)
    assert isinstance(request, Prepare) and request.cluster == "idle"


def test_the_next_job_gets_a_ticket_when_the_one_before_it_wins():
    fleet, ticket = fleet_with_a_ticket_in_line()
    fleet.submit(8)
    fleet.show("busy", "running", None)
    fleet.show("busy", ticket["metadata"]["name"], ticket | {"status": admitted()})
    assert [type(each) for each in fleet.requests] == [Prepare, Enter]


def test_a_ticket_is_given_up_when_a_check_says_retry_though_it_is_not_evicted_yet():
    fleet, ticket = fleet_with_a_ticket_in_line()
    fleet.submit(8)
    status = {"admissionChecks": [{"name": "flex-start", "state": "Retry", "message": "no stock"}]}
    next_entry = fleet.show("busy", ticket["metadata"]["name"], ticket | {"status": status})
    assert next_entry.key[1] != ticket["metadata"]["labels"][labels.ORIGIN_UID]
