"""ID tokens of one OpenID Connect issuer, whose groups give the roles."""

from typing import Any

import jwt

from multikueue.hub.auth.issuer_keys import ALGORITHMS, IssuerKeys
from multikueue.hub.auth.refusals import Unauthorized
from multikueue.hub.auth.settings import OidcSettings
from multikueue.hub.auth.users import User, roles_of

USER_PREFIX = "oidc:"

_CLOCK_SKEW_SECONDS = 60  # for a token from an issuer whose clock is ahead
_LONGEST_NAME = 255
# The library's own messages may quote parts of the token.
_FAULTS = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidAudienceError: "it is for another audience",
    jwt.InvalidIssuerError: "it is from another issuer",
    jwt.InvalidAlgorithmError: "it is not signed with a public-key algorithm",
    jwt.InvalidSignatureError: "none of the issuer's keys signed it",
    jwt.MissingRequiredClaimError: "it lacks exp or aud",
}


class Oidc:
    def __init__(self, settings: OidcSettings) -> None:
        self.keys = IssuerKeys(settings)
        self._settings = settings

    async def user_of(self, token: str) -> User:
        try:
            claims = await self._verified(token)
        except (jwt.PyJWTError, ValueError, TypeError) as error:
            raise _refusal(_FAULTS.get(type(error), "it is malformed")) from None
        groups = self._groups(claims)
        roles = roles_of(grant for grant in self._settings.roles if grant.group in groups)
        return User(USER_PREFIX + self._name(claims), groups, roles, float(claims["exp"]))

    async def _verified(self, token: str) -> dict[str, Any]:
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        header = unverified["header"]
        if unverified["payload"].get("iss") != self._settings.issuer:
            raise jwt.InvalidIssuerError
        if header.get("alg") not in ALGORITHMS:
            raise jwt.InvalidAlgorithmError
        if claims := self._by_a_known_key(token, header):
            return claims
        await self.keys.refresh()
        if claims := self._by_a_known_key(token, header):
            return claims
        raise jwt.InvalidSignatureError

    def _by_a_known_key(self, token: str, header: dict[str, Any]) -> dict[str, Any] | None:
        for key in self.keys.known(header.get("kid")):
            try:
                return jwt.decode(
                    token,
                    key,
                    algorithms=[key.algorithm_name],
                    issuer=self._settings.issuer,
                    audience=self._settings.audience,
                    leeway=_CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "aud"]},
                )
            except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                continue
        return None

    def _name(self, claims: dict[str, Any]) -> str:
        claim = self._settings.username_claim
        name = claims.get(claim)
        if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise _refusal(f"its claim {claim} is not a name")
        if claim == "email" and claims.get("email_verified", True) is not True:
            raise _refusal("its email address is not verified")
        return name

    def _groups(self, claims: dict[str, Any]) -> tuple[str, ...]:
        claim = self._settings.groups_claim
        found = claims.get(claim) or []
        groups = [found] if isinstance(found, str) else found
        if not (isinstance(groups, list) and all(isinstance(group, str) for group in groups)):
            raise _refusal(f"its claim {claim} is not a list of names")
        return tuple(groups)


def _refusal(why: str) -> Unauthorized:
    return Unauthorized(f"the OIDC token is refused: {why}")
