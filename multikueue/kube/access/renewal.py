"""Keeps an issuer's credential fresh, with one run at a time however many requests need it."""

import asyncio
import logging
import math
import time

from multikueue.kube.access.credentials import Credential, Issuer
from multikueue.model.errors import Problem
from multikueue.model.text import printable

log = logging.getLogger(__name__)

_RENEW_AFTER = 0.8  # of the time that it has left
_LEAST_SECONDS = 1.0  # so that a plugin whose clock is behind is not run for each request
_STOPPED = "the connection closed"


class Renewal:
    def __init__(self, issuer: Issuer) -> None:
        self.issuer = issuer
        self._credential = Credential()
        self._due = self._expires = 0.0
        self._running: asyncio.Task[Problem | None] | None = None

    async def credential(self) -> Credential:
        """Waits only if the last one has expired. Until then the next is fetched alongside."""
        now = time.time()
        if now >= self._due and (self._running is None or self._running.done()):
            self._running = asyncio.create_task(self._renew())
        if now >= self._expires:
            assert self._running
            running = self._running
            await asyncio.wait([running])  # which, if this caller is cancelled, leaves it to others
            if problem := _STOPPED if running.cancelled() else running.result():
                raise Problem(str(problem))
        return self._credential

    def refused(self, credential: Credential) -> None:
        if credential is self._credential:
            self._due = self._expires = 0.0

    async def stop(self) -> None:
        """Ends a run that is under way. It can be used again."""
        if self._running and self._running.cancel():
            await asyncio.wait([self._running])

    async def _renew(self) -> Problem | None:
        failure = None
        try:
            self._credential = await self.issuer.issue()
            expiry = self._credential.expiration_timestamp
            soonest = time.time() + _LEAST_SECONDS
            self._expires = max(expiry.timestamp(), soonest) if expiry else math.inf
        except Problem as problem:
            failure = problem
            if time.time() < self._expires:
                log.warning("renewing a credential: %s", printable(str(problem)))
        now = time.time()
        pause = max((self._expires - now) * _RENEW_AFTER, _LEAST_SECONDS)
        self._due = min(now + pause, self._expires)
        return failure
