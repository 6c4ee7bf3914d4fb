"""Failures that a person can act on. The CLI prints each as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from multikueue.model.objects import Object


class Problem(Exception):
    """Its message says what is wrong and, where it can, what to do."""


class ApiError(Problem):
    """A Kubernetes `Status` of failure: raised by the hub's API, and decoded by the client."""

    def __init__(self, code: int, reason: str, message: str, details: Object | None = None):
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message
        self.details = details or {}

    def status(self) -> Object:
        return {
            "apiVersion": "v1",
            "kind": "Status",
            "metadata": {},
            "status": "Failure",
            "code": self.code,
            "reason": self.reason,
            "message": self.message,
            "details": self.details,
        }


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    """As `suppress`, for an ApiError with one of these codes."""
    try:
        yield
    except ApiError as error:
        if error.code not in codes:
            raise


class FieldError(Problem):
    """One field of an object is wrong. `field` is its path, such as `spec.podSets[0].count`."""

    def __init__(self, field: str, message: str):
        super().__init__(f"{field}: {message}")
        self.field = field
        self.message = message


def first_error(error: BaseException) -> BaseException:
    """Of a task group's, which may hold those of other groups."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
