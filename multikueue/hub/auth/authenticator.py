"""From a request's bearer token to its user, on the leader and on a standby alike."""

import asyncio
import hmac
import time
from contextlib import suppress

from multikueue.hub.auth import tokens
from multikueue.hub.auth.credentials import Credentials
from multikueue.hub.auth.oidc import Oidc
from multikueue.hub.auth.refusals import Unauthorized, UnknownToken
from multikueue.hub.auth.settings import OidcSettings
from multikueue.hub.auth.users import User
from multikueue.model.access.tokens import name_in_token
from multikueue.model.objects import format_time
from multikueue.store.collection import Collection

_CLOCK_LOOK_SECONDS = 30  # a timer does not notice that the clock was set


class Authenticator:
    def __init__(self, credentials: Credentials, oidc: OidcSettings | None) -> None:
        self.tokens = Collection(0)
        """The committed ones, once this replica has loaded them from etcd."""
        self._credentials = credentials
        self._oidc = Oidc(oidc) if oidc else None

    async def run(self) -> None:
        if self._oidc:
            await self._oidc.keys.keep_fresh()

    async def user_of(self, authorization: str) -> User:
        """Takes the header's value. No error quotes it."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorized(
                "send a bearer token; an admin's `multikueue token create` makes one"
            )
        name = name_in_token(token)
        user = self._holder(tokens.USER_PREFIX + name if name else tokens.ADMIN_NAME)
        if user is None or not hmac.compare_digest(user.digest, tokens.digest_of(token)):
            if name or self._oidc is None or token.count(".") != 2:
                raise UnknownToken
            user = await self._oidc.user_of(token)
        if lapse := _expiry(user):
            raise lapse
        return user

    def lapse(self, user: User) -> Unauthorized | None:
        """Why the token that it showed a while ago is no longer good."""
        if user.digest and getattr(self._holder(user.name), "digest", None) != user.digest:
            return UnknownToken()
        return _expiry(user)

    async def until_lapsed(self, user: User) -> None:
        is_first_admin = user.name == tokens.ADMIN_NAME
        while not self.lapse(user):
            with suppress(TimeoutError):
                async with asyncio.timeout(min(user.expires_at - time.time(), _CLOCK_LOOK_SECONDS)):
                    await (self._credentials if is_first_admin else self.tokens).next_change()

    def _holder(self, user_name: str) -> User | None:
        if user_name == tokens.ADMIN_NAME:
            return tokens.first_admin(self._credentials.token)
        entry = self.tokens.entries.get(("", user_name.removeprefix(tokens.USER_PREFIX)))
        return tokens.holder_of(entry) if entry else None


def _expiry(user: User) -> Unauthorized | None:
    if time.time() < user.expires_at:
        return None
    return Unauthorized(f"the token expired at {format_time(user.expires_at)}")
