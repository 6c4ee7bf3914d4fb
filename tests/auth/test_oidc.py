import asyncio
import base64
import time
from contextlib import asynccontextmanager

import jwt
import pytest

from multikueue.hub.api.identity.reviews import WHO_AM_I
from multikueue.hub.auth import issuer_keys
from multikueue.hub.auth.oidc import Oidc
from multikueue.hub.auth.settings import OidcSettings
from multikueue.hub.settings import HubSettings
from multikueue.kube.files.settings_file import read_settings
from multikueue.model.errors import ApiError, Problem
from multikueue.model.resources import JOB
from tests.auth.issuer import AUDIENCE, new_key, running_issuer
from tests.auth.scene import OURS, THEIRS
from tests.support.waiting import until

SHARED_SECRET = b"known to all who can read the key set"


async def test_groups_give_the_highest_role_in_each_namespace(callers, issuer, standby):
    many = [f"group-number-{number}" for number in range(1000)]
    user = callers.bearing(issuer.token("guests", "ours", *many), at=standby)
    found = (await user("POST", WHO_AM_I.path(), {})).body["status"]["userInfo"]
    assert found == {
        "username": "oidc:someone",
        "groups": ["guests", "ours", *many],
        "extra": {"multikueue.dev/roles": [f"submitter:{OURS}", f"viewer:{THEIRS}"]},
    }


async def test_a_name_gives_no_role_and_is_never_a_tokens(callers, issuer):
    for name in ("admin", (await callers.new("admin")).name):
        user = callers.bearing(issuer.token("admin", sub=name))
        assert await user.who() == f"oidc:{name}"
        assert "it has no role" in (await user("GET", JOB.path())).body["message"]


async def test_expiry_ends_a_watch(callers, issuer):
    async def watched_to_its_end():
        user = callers.bearing(issuer.token("platform", exp=time.time() + 0.5))
        async with user.watch(JOB.path("default")) as following:  # on a slow machine, too late
            assert await following() is None
        return user

    assert "401 the token expired at" in await (await until(watched_to_its_end)).who()


async def test_a_silent_issuer_holds_up_only_a_token_with_a_new_key(callers, issuer):
    known, asked = callers.bearing(issuer.token()), issuer.asked
    await known.who()
    issuer.answering.clear()
    try:
        waiting = asyncio.create_task(callers.bearing(issuer.token(key=issuer.add_key())).who())
        await until(lambda: issuer.asked > asked)
        assert (await known.who(), await callers.admin().who()) == ("oidc:someone", "admin")
        assert not waiting.done()
    finally:
        issuer.answering.set()
    assert await waiting == "oidc:someone"


@pytest.fixture
async def own_issuer(tmp_path, monkeypatch):
    monkeypatch.setattr(issuer_keys, "_LEAST_PAUSE_SECONDS", 0)
    async with running_issuer(tmp_path) as issuer:
        yield issuer


@asynccontextmanager
async def trusting(issuer, **changes):
    """Gives a function from a token to its user's name, or else to why it is refused."""
    settings = {"issuer": issuer.url, "audience": AUDIENCE, "ca": issuer.ca} | changes
    oidc = Oidc(OidcSettings(**settings))

    async def who(token):
        try:
            return (await oidc.user_of(token)).name
        except ApiError as error:
            return f"{error.code} {error}"

    fetching = asyncio.create_task(oidc.keys.keep_fresh())
    try:
        yield who
    finally:
        fetching.cancel()


async def test_each_fault_of_a_token_is_refused_by_name(own_issuer):
    issuer, now = own_issuer, int(time.time())
    shared = base64.urlsafe_b64encode(SHARED_SECRET).decode().rstrip("=")
    issuer.more_keys = [{"kty": "oct", "k": shared, "kid": "shared"}, {"kty": "RSA", "alg": "none"}]
    known = {"kid": next(iter(issuer.keys))}
    head, _, signature = issuer.token().split(".")
    faults = [
        ("another issuer", issuer.token(iss=issuer.url + "/")),
        ("another issuer", issuer.token(iss=None)),
        ("another audience", issuer.token(aud="someone-else")),
        ("lacks exp or aud", issuer.token(aud=None)),
        ("lacks exp or aud", issuer.token(exp=None)),
        ("has expired", issuer.token(exp=now - 3600)),
        ("not valid yet", issuer.token(nbf=now + 3600)),
        ("public-key", jwt.encode(issuer.claims(), None, "none", known)),
        ("public-key", jwt.encode(issuer.claims(), SHARED_SECRET, "HS256", {"kid": "shared"})),
        ("none of the issuer's keys", jwt.encode(issuer.claims(), new_key(), "ES256", known)),
        ("none of the issuer's keys", f"{head}.{issuer.token('a').split('.')[1]}.{signature}"),
        ("sub is not a name", issuer.token(sub=None)),
        ("sub is not a name", issuer.token(sub="two\nlines")),
        ("groups is not a list", issuer.token(groups=[["a"]])),
        *(("malformed", text) for text in ("..", "a.b.c", "é.\udcff.c", "W10.W10.W10")),
    ]
    async with trusting(issuer) as who:
        for fault, token in faults:
            assert (said := await who(token)).startswith("401 ") and fault in said, (fault, said)
        for good in ({"aud": ["a", AUDIENCE]}, {"groups": "one"}, {"iat": now + 10}):
            assert await who(issuer.token(**good)) == "oidc:someone"


async def test_an_email_address_is_a_name_unless_it_is_unverified(own_issuer):
    async with trusting(own_issuer, username_claim="email") as who:
        assert await who(own_issuer.token(email="a@example.com")) == "oidc:a@example.com"
        assert "not verified" in await who(own_issuer.token(email="a", email_verified=False))


async def test_an_rsa_key_that_names_no_algorithm_serves_for_each(own_issuer):
    [(name, (_, key))] = own_issuer.keys.items()
    async with trusting(own_issuer) as who:
        for algorithm in ("RS256", "RS512", "PS256"):
            token = jwt.encode(own_issuer.claims(), key, algorithm, {"kid": name})
            assert await who(token) == "oidc:someone"


async def test_keys_rotate_and_outlast_an_outage(own_issuer, monkeypatch):
    issuer, old = own_issuer, own_issuer.token()
    async with trusting(issuer) as who:
        assert await who(old) == "oidc:someone"
        issuer.is_down, new = True, issuer.token(key=issuer.add_key())
        assert (await who(new)).startswith("503 ") and await who(old) == "oidc:someone"
        monkeypatch.setattr(issuer_keys, "_REFRESH_SECONDS", 0.01)
        issuer.is_down = False
        assert await who(new) == "oidc:someone"
        del issuer.keys[next(iter(issuer.keys))]

        async def is_dropped():
            return (await who(old)).startswith("401 ")

        await until(is_dropped)


async def test_many_tokens_with_unknown_keys_share_their_fetches(own_issuer):
    forged = jwt.encode(own_issuer.claims(), new_key(), "ES256", {"kid": "unknown"})
    async with trusting(own_issuer) as who:
        await asyncio.gather(*(who(forged) for _ in range(100)))
    assert own_issuer.asked <= 4


@pytest.mark.parametrize(
    ("discovery", "settings", "logged"),
    [
        ({"issuer": "https://127.0.0.1/other"}, {}, "it calls itself"),
        ({"jwks_uri": "http://127.0.0.1/keys"}, {}, "does not start with https://"),
        ({"jwks_uri": 7}, {}, "jwks_uri"),
        ({}, {"ca": None}, "certificate verify failed"),
    ],
)
async def test_an_issuer_that_cannot_be_trusted_signs_no_one_in(
    own_issuer, caplog, discovery, settings, logged
):
    own_issuer.discovery = discovery
    async with trusting(own_issuer, **settings) as who:
        assert (await who(own_issuer.token())).startswith("503 ")
    assert logged in caplog.text


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ("{issuer: 'http://a', audience: b}", "oidc.issuer: must start with https://"),
        ("{issuer: 'https://a'}", "oidc.audience"),
        ("{issuer: 'https://a', audience: b, roles: [{group: g, role: viewer}]}", "needs namesp"),
        ("{issuer: 'https://a', audience: b, ca: absent}", "oidc.ca: cannot use"),
    ],
)
def test_a_mistake_in_the_settings_stops_the_start(tmp_path, section, complaint):
    (file := tmp_path / "hub.yaml").write_text(f"dataDir: hub\noidc: {section}")
    with pytest.raises(Problem, match=complaint):
        Oidc(read_settings(HubSettings, file, environment={}).oidc)
