"""Why a caller is not let in. None of these quotes a token."""

from multikueue.hub.auth.users import User
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object


class Unauthorized(ApiError):
    def __init__(self, why: str) -> None:
        super().__init__(401, "Unauthorized", why)


class UnknownToken(Unauthorized):
    """To a standby, it may only be too new."""

    def __init__(self) -> None:
        super().__init__("the token is not one of this hub's, or was revoked")


class Forbidden(ApiError):
    def __init__(self, user: User, what: str, why: str, details: Object | None = None) -> None:
        """With `details`, it is about that object alone."""
        super().__init__(403, "Forbidden", f'user "{user.name}" cannot {what}: {why}', details)
