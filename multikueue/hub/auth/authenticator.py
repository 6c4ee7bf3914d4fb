"""From a request's bearer token to its user."""

import hmac

from multikueue.hub.auth.users import ADMIN, User
from multikueue.hub.credentials import Credentials
from multikueue.model.errors import ApiError


class Authenticator:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    async def user_of(self, authorization: str) -> User:
        """Takes the header's value."""
        scheme, _, token = authorization.partition(" ")
        admin = self._credentials.token.encode()
        known = token.isascii() and hmac.compare_digest(token.encode(), admin)
        if scheme.lower() != "bearer" or not known:
            raise ApiError(401, "Unauthorized", "Unauthorized")
        return ADMIN
