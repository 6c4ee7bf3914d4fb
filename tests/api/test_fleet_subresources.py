from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.hub.api.fleet.subresources import REPORTS
from multikueue.model.resources import JOB
from tests.api.builders import job


async def test_only_the_one_fleet_has_subresources(http):
    for subresource in REPORTS:
        answer = await http("GET", FLEET.path("", "another", subresource))
        assert (answer.code, answer.body["details"]["name"]) == (404, "another"), subresource
    assert (await http("GET", FLEET.path("", FLEET_NAME, "top"))).code == 200


async def test_a_search_of_jobs_goes_on_from_its_token(http, client, ns):
    for name in ("a", "b"):
        await client.create(JOB.path(ns), job(ns, name))
    path, query = FLEET.path("", FLEET_NAME, "jobs"), {"namespace": ns, "limit": "1"}
    first = (await http("GET", path, **query)).body
    second = (await http("GET", path, **query, **{"continue": first["continue"]})).body
    assert [each["name"] for each in first["jobs"] + second["jobs"]] == ["b", "a"]
    assert (await http("GET", path, **{"continue": "WzFd"})).code == 400
