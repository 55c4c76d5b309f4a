"""Errors that a user can act on. Each kind is one gRPC status code (AIP-193)."""

from functools import partial
from typing import Any, ClassVar


class HoroballError(Exception):
    """A refusal with a stable `reason` for programs and a message for people."""

    status: ClassVar[str] = "UNKNOWN"

    def __init__(self, reason: str, message: str, *, field: str = "", retry_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.reason = reason
        self.field = field
        self.retry_seconds = retry_seconds

    def __reduce__(self) -> tuple[Any, ...]:
        """Survive the trip out of a worker process."""
        rebuild = partial(type(self), field=self.field, retry_seconds=self.retry_seconds)
        return rebuild, (self.reason, str(self))


class InvalidError(HoroballError):
    """The input is wrong, whatever the state of the system."""

    status = "INVALID_ARGUMENT"


class NotFoundError(HoroballError):
    """The named thing does not exist, or is not the caller's to see."""

    status = "NOT_FOUND"


class ConflictError(HoroballError):
    """Something else already has this identity."""

    status = "ALREADY_EXISTS"


class RefusedError(HoroballError):
    """The input is well formed, but the present state does not allow it."""

    status = "FAILED_PRECONDITION"


class UnauthenticatedError(HoroballError):
    """The credential is missing, unknown or revoked."""

    status = "UNAUTHENTICATED"


class ForbiddenError(HoroballError):
    """The credential belongs to another service."""

    status = "PERMISSION_DENIED"


class ExhaustedError(HoroballError):
    """A rate, queue, quota or budget is used up."""

    status = "RESOURCE_EXHAUSTED"


class UnavailableError(HoroballError):
    """A server or its storage cannot be reached now. The same call may work later."""

    status = "UNAVAILABLE"
