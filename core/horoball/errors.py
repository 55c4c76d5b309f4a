"""Errors that a user can act on. Each kind is one gRPC status code (AIP-193)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar


class HoroballError(Exception):
    """The base of Horoball's errors: a refusal with a stable `reason` for programs and a message for people.

    `field` names the input at fault, if there is one. `retry_seconds` says how long to wait, where waiting helps.
    An error can stand for several, which `violations` lists. It then has the first one's kind, reason and field, and a
    line of its message for each.
    """

    status: ClassVar[str] = "UNKNOWN"
    """The name of the gRPC status code that carries this kind of error."""

    def __init__(self, reason: str, message: str, *, field: str = "", retry_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.reason = reason
        self.field = field
        self.retry_seconds = retry_seconds
        self._several: tuple[HoroballError, ...] = ()

    @property
    def violations(self) -> tuple["HoroballError", ...]:
        """All that was wrong with a request, each with its own reason, field and message. There is at least one."""
        return self._several or (self,)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let the error be pickled with all its fields, so that a worker process can raise it."""
        rebuild = partial(type(self), field=self.field, retry_seconds=self.retry_seconds)
        return rebuild, (self.reason, str(self)), {"_several": self._several}


def joined(errors: Sequence[HoroballError]) -> HoroballError:
    """Return one error that stands for all of these, so that a person can mend them all before trying again."""
    first = errors[0]
    if len(errors) == 1:
        return first
    error = type(first)(first.reason, "\n".join(map(str, errors)), field=first.field)
    error._several = tuple(errors)
    return error


class InvalidError(HoroballError):
    """An error for input that is wrong, whatever the state of the system."""

    status = "INVALID_ARGUMENT"


class NotFoundError(HoroballError):
    """An error for a named thing that does not exist, or is not the caller's to see."""

    status = "NOT_FOUND"


class ConflictError(HoroballError):
    """An error for a name or an id that something else already has."""

    status = "ALREADY_EXISTS"


class RefusedError(HoroballError):
    """An error for a well-formed request that the present state does not allow."""

    status = "FAILED_PRECONDITION"


class UnauthenticatedError(HoroballError):
    """An error for a credential that is missing, unknown or revoked."""

    status = "UNAUTHENTICATED"


class ForbiddenError(HoroballError):
    """An error for a credential whose role does not allow the call."""

    status = "PERMISSION_DENIED"


class ExhaustedError(HoroballError):
    """An error for a rate, queue, quota or budget that is used up."""

    status = "RESOURCE_EXHAUSTED"


class UnavailableError(HoroballError):
    """An error for a server or storage that cannot be reached now. The same call may work later."""

    status = "UNAVAILABLE"
