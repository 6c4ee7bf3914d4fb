"""An OIDC issuer's signing keys. One task fetches them, so a slow issuer holds up no other."""

import asyncio
import logging
import ssl
from contextlib import suppress
from typing import Any

import aiohttp
import jwt
import msgspec

from multikueue.hub.auth.settings import OidcSettings
from multikueue.model.errors import ApiError, Problem
from multikueue.model.trouble import Trouble

log = logging.getLogger(__name__)

# With a shared secret, anyone who could check a token could also make one.
ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)

_FETCH_SECONDS = 5
_LEAST_PAUSE_SECONDS = 1  # anyone can ask for a key that does not exist
_REFRESH_SECONDS = 300


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class IssuerKeys:
    def __init__(self, settings: OidcSettings) -> None:
        self._issuer = settings.issuer
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca)
        except OSError as error:
            raise Problem(f"oidc.ca: cannot use {settings.ca}: {error.strerror}") from None
        self._keys: list[jwt.PyJWK] = []
        self._trouble = Trouble()
        self._wanted = asyncio.Event()
        self._next_fetch = asyncio.Event()

    def known(self, key_id: str | None) -> list[jwt.PyJWK]:
        return [key for key in self._keys if key_id in (None, key.key_id)]

    async def refresh(self) -> None:
        """Waits for a fetch that begins after this call."""
        self._wanted.set()
        await self._next_fetch.wait()
        if self._trouble.failures:
            why = "the hub cannot get the OIDC issuer's keys; its log says why"
            raise ApiError(503, "ServiceUnavailable", why)

    async def keep_fresh(self) -> None:
        """For ever. While the issuer is away, the keys that it last gave stay good."""
        while True:
            self._wanted.clear()
            fetched, self._next_fetch = self._next_fetch, asyncio.Event()
            await self._try_fetch()
            fetched.set()
            await asyncio.sleep(_LEAST_PAUSE_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _REFRESH_SECONDS)

    async def _try_fetch(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                self._keys = await self._fetch()
                self._trouble.clear()
        except (aiohttp.ClientError, OSError, ValueError, TypeError, jwt.PyJWTError) as error:
            if self._trouble.note(why := str(error) or "no answer in time"):
                log.warning("cannot get the keys of OIDC issuer %s: %s", self._issuer, why)

    async def _fetch(self) -> list[jwt.PyJWK]:
        async with aiohttp.ClientSession(trust_env=True) as http:
            url = f"{self._issuer.removesuffix('/')}/.well-known/openid-configuration"
            found = msgspec.json.decode(await self._get(http, url), type=_Discovery)
            if found.issuer != self._issuer:
                raise ValueError(f"it calls itself {found.issuer}; write that in oidc.issuer")
            listed = msgspec.json.decode(await self._get(http, found.jwks_uri), type=_KeySet).keys
        for_signing = [key for key in listed if key.get("use", "sig") == "sig"]
        named = (each for key in for_signing for each in _for_each_algorithm(key))
        usable = [key for key in named if key.get("alg") in (None, *ALGORITHMS)]
        return [key for key in jwt.PyJWKSet(usable).keys if key.algorithm_name in ALGORITHMS]

    async def _get(self, http: aiohttp.ClientSession, url: str) -> bytes:
        if not url.startswith("https://"):
            raise ValueError(f"{url} does not start with https://")
        async with http.get(url, ssl=self._tls, allow_redirects=False) as answer:
            if answer.status != 200:
                raise ValueError(f"{url} answers {answer.status}")
            return await answer.read()


def _for_each_algorithm(key: dict[str, Any]) -> list[dict[str, Any]]:
    """A key need not name its algorithm, and PyJWT would take such an RSA key for RS256 alone."""
    if key.get("kty") != "RSA" or key.get("alg"):
        return [key]
    return [key | {"alg": each} for each in ALGORITHMS if each.startswith(("RS", "PS"))]
