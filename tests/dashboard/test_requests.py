"""What the hub answers for the page, asked with no browser."""

import pytest
from yarl import URL

from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.model.errors import ApiError
from tests.api.http import Http
from tests.dashboard.browsing import viewer_token

SEARCH = FLEET.path("", "default", "jobs")


async def test_the_files_need_no_token_and_the_log_says_where_they_are(hub):
    assert f"the dashboard is at {hub.client.server}/dashboard/" in hub.process.log.read_text()
    http = Http(hub.kubeconfig)
    async with http.session:
        home = await http("GET", "/", headers={"Authorization": ""})
        assert "app.js" in home.body
        assert home.headers["Content-Security-Policy"].startswith("default-src 'none'; ")
        for path in ("files.py", "..%2Ffiles.py", "parts"):
            assert (await http("GET", URL(f"/dashboard/{path}", encoded=True))).code == 404


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ({"state": "waiting"}, "is not one of Waiting, "),
        ({"order": "name"}, "is not one of newest, oldest"),
        ({"limit": "-1"}, "not a whole number"),
        ({"continue": "é"}, "not one that the hub gave"),
        ({"continue": "WzFd"}, "not one that the hub gave"),
        ({"search": " ".join(map(str, range(17)))}, "at most 16 words"),
    ],
)
async def test_a_bad_search_is_refused_with_its_cause(hub, query, complaint):
    with pytest.raises(ApiError, match=complaint) as refusal:
        await hub.client.get(SEARCH, query)
    assert refusal.value.code == 400


async def test_no_filter_lets_a_team_count_or_find_another_team_s_jobs(fleet):
    ours, theirs = [await fleet.team(0, wait=False) for _ in range(2)]
    await ours.submit("ours")
    await theirs.submit("secret")
    headers = {"Authorization": f"Bearer {await viewer_token(fleet.hub, ours.name)}"}
    for query in {"namespace": theirs.name}, {"clusterQueue": theirs.name}, {"search": "secret"}:
        found = await fleet.hub.client.get(SEARCH, query)
        assert [job["name"] for job in found["jobs"]] == ["secret"]
        http = Http(fleet.hub.kubeconfig)
        async with http.session:
            found = (await http("GET", SEARCH, headers=headers, **query)).body
        assert (found["jobs"], sum(found["counts"].values())) == ([], 0)
        assert found["namespaces"] == [ours.name]
