import asyncio
import time
from collections import Counter
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import make_mocked_request

from multikueue.host.connections import Connections
from multikueue.hub.api.serving import fair_time, rate_limits, token_bucket
from multikueue.hub.auth.users import ANONYMOUS, User
from multikueue.hub.settings import Limits
from multikueue.model.errors import ApiError
from multikueue.model.resources import CONFIG_MAP, JOB, POD
from tests.api.builders import job, manifest
from tests.support.waiting import until


def default_limits():
    return rate_limits.RateLimits(Limits(), Connections(Limits().connections))


def request_from(address):
    return make_mocked_request("GET", "/api").clone(remote=address)


async def test_a_team_far_past_its_rate_is_refused_and_can_still_delete(callers, team, ns):
    await team("POST", JOB.path(ns), job(ns))
    large = manifest("v1", "ConfigMap", "large", data={"pad": "x" * 1_000_000})
    assert (await team("POST", CONFIG_MAP.path(ns), large)).code == 201  # as 244 requests
    refusal = await team("GET", JOB.path(ns))
    assert (refusal.code, refusal.body["reason"]) == (429, "TooManyRequests")
    assert f'user "{team.name}" is past its 10 requests a second' in refusal.body["message"]
    assert int(refusal.headers["Retry-After"]) == refusal.body["details"]["retryAfterSeconds"]
    other = await callers.new("viewer", ns)
    assert (await other("GET", JOB.path(ns))).code == 200
    assert (await team("DELETE", JOB.path(ns, "train"))).code == 200


async def test_an_admin_has_no_limit_on_its_rate(callers):
    admin = callers.admin()
    answers = await asyncio.gather(*(admin("GET", "/version") for _ in range(300)))
    assert {each.code for each in answers} == {200}


async def test_a_watch_past_the_limit_is_refused_until_another_closes(team, ns):
    async def opens():
        async with team.session.get(JOB.path(ns), params={"watch": "1"}) as answer:
            return answer.status == 200

    async with team.watch(JOB.path(ns)):
        async with team.watch(CONFIG_MAP.path(ns)):
            for path, flag in ((JOB.path(ns), "watch"), (POD.path(ns, "p", "log"), "follow")):
                refusal = await team("GET", path, **{flag: "true"})
                assert refusal.code == 429 and "limits.watches" in refusal.body["message"]
            assert (await team("GET", JOB.path(ns))).code == 200
        await until(opens)


async def test_bodies_under_way_are_limited_by_the_room_that_they_may_take(team, ns):
    sent = asyncio.Event()

    async def slowly():
        yield b"{"
        await sent.wait()
        yield b"}"

    async def post():
        async with team.session.post(JOB.path(ns), data=slowly()) as answer:
            sent.set()
            return answer.status

    assert Counter(await asyncio.gather(*(post() for _ in range(77))))[429] == 1


async def outcomes(limited, requests, user, **options):
    """For requests that arrive together, and end as soon as they are admitted."""

    async def admit(request):
        try:
            async with limited.admitting(request, user, **options):
                return 200
        except ApiError as error:
            return error.code

    return Counter(await asyncio.gather(*map(admit, requests)))


@pytest.fixture
def stopped_clock(monkeypatch):
    monkeypatch.setattr(token_bucket, "time", SimpleNamespace(monotonic=lambda: 2.0**10))
    monkeypatch.setattr(rate_limits, "_LONGEST_DELAY_SECONDS", 0.005)
    monkeypatch.setattr(rate_limits, "_REFUSAL_SECONDS", 0)


async def test_callers_with_no_token_are_limited_by_address(stopped_clock):
    limited, flood = default_limits(), [request_from("10.0.0.1")] * 1100
    assert await outcomes(limited, flood, ANONYMOUS) == {200: 1001, 429: 99}
    assert await outcomes(limited, flood, User("token:team")) == {200: 1100}
    assert await outcomes(limited, [request_from("10.0.0.2")], ANONYMOUS) == {200: 1}


async def test_wrong_tokens_from_an_address_do_not_keep_it_from_the_dashboard(stopped_clock):
    limited, flood = default_limits(), [request_from("10.0.0.1")] * 1100
    assert (await outcomes(limited, flood, ANONYMOUS))[429]
    assert await outcomes(limited, flood, ANONYMOUS, is_public=True) == {200: 1100}


async def test_a_sweep_from_a_few_clients_is_slowed_and_never_refused():
    limited, request = default_limits(), request_from("10.0.0.1")

    async def client():
        for _ in range(10_400 // 16):
            async with limited.admitting(request, User("token:team")):
                pass

    began = time.monotonic()
    await asyncio.gather(*(client() for _ in range(16)))
    assert time.monotonic() - began > 0.39  # the 400 that follow the burst


async def test_costly_requests_take_turns_with_other_work():
    done = []

    async def costly():
        await fair_time.take_turn()
        end = time.thread_time() + 0.03
        while time.thread_time() < end:
            pass
        done.append("costly")

    async def other():
        done.append("other")

    async def as_one_user(share):
        fair_time.SHARE.set(share)
        await fair_time.counted(costly())

    share = fair_time.TimeShare()
    await asyncio.gather(*(as_one_user(share) for _ in range(3)), other())
    assert done == ["costly", "other", "costly", "costly"]
