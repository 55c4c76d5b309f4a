"""The conventions that the services share: resource names, pages and update masks (AIP-122, 158 and 134)."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, TypeVar

from google.protobuf.field_mask_pb2 import FieldMask

from horoball import limits
from horoball.errors import InvalidError

_MARK_DIGITS = 8


def id_in(name: str, collection: str) -> int:
    """Return the id in a resource name such as "campaigns/123"."""
    match = re.fullmatch(rf"{collection}/([0-9]{{1,18}})", name)
    if match is None:
        raise InvalidError("BAD_NAME", f"name must have the form {collection}/123.", field="name")
    return int(match[1])


Item = TypeVar("Item")


class PagedRequest(Protocol):
    """Any request for one page of a list."""

    page_size: int
    page_token: str


def page(items: Sequence[Item], request: PagedRequest, *, scope: str) -> tuple[Sequence[Item], str]:
    """Return the page of a list that a request asks for, and the next page's token, which is empty at the end.

    `scope` names the list, so that a token from another query or model is refused rather than misread.
    """
    token = request.page_token
    size = _page_size(request)
    mark = _mark(scope)
    offset = token.removeprefix(mark)
    if token and not (token.startswith(mark) and offset.isdecimal() and len(offset) < 10):
        raise _bad_token()
    start = int(offset or 0)
    end = start + size
    return items[start:end], f"{mark}{end}" if end < len(items) else ""


@dataclass(frozen=True)
class Cursor:
    """A request's place in a list that is too long to read whole for each page. It is the key of the last item seen."""

    scope: str
    after: str
    """The key that the page starts after, which is empty for the first page."""
    size: int

    @classmethod
    def of(cls, request: PagedRequest, *, scope: str) -> "Cursor":
        """Return the place that a request asks for. A token from another list than `scope` names is refused."""
        cursor = cls(scope, "", _page_size(request))
        if not request.page_token:
            return cursor
        with suppress(ValueError):
            after = bytes.fromhex(request.page_token[_MARK_DIGITS:]).decode()
            if request.page_token == cursor._token(after) and "\0" not in after:
                return cls(scope, after, cursor.size)
        raise _bad_token()

    @property
    def after_id(self) -> int:
        """The id that the page starts after, in a list whose keys are ids. It is zero for the first page."""
        if not re.fullmatch("[0-9]{0,18}", self.after):
            raise _bad_token()
        return int(self.after or 0)

    @property
    def limit(self) -> int:
        """How many items to read: the page's, and one more that shows whether another page follows."""
        return self.size + 1

    def page(self, items: Sequence[Item], key: Callable[[Item], object]) -> tuple[Sequence[Item], str]:
        """Return the page among the items that were read, and the next page's token, which is empty at the end."""
        shown = items[: self.size]
        return shown, self._token(str(key(shown[-1]))) if len(items) > self.size else ""

    def _token(self, after: str) -> str:
        return _mark(f"{self.scope}/{after}") + after.encode().hex()


def masked(mask: FieldMask, updatable: Sequence[str]) -> list[str]:
    """Return the paths that an update replaces. A mask of `*` names every field that can be changed (AIP-134)."""
    if list(mask.paths) == ["*"]:
        return [path for path in updatable if "." not in path]
    if not mask.paths or not set(mask.paths) <= set(updatable):
        message = (
            f"update_mask must be *, or name at least one of these and no other: {', '.join(updatable)}."
        )
        raise InvalidError("BAD_UPDATE_MASK", message, field="update_mask")
    return list(mask.paths)


def _page_size(request: PagedRequest) -> int:
    if request.page_size < 0:
        raise InvalidError("BAD_PAGE_SIZE", "page_size cannot be negative.", field="page_size")
    return min(request.page_size or limits.DEFAULT_PAGE_SIZE, limits.MAX_PAGE_SIZE)


def _mark(scope: str) -> str:
    return hashlib.sha256(scope.encode()).hexdigest()[:_MARK_DIGITS]


def _bad_token() -> InvalidError:
    message = "page_token does not belong to this list, or the list has changed. Start again."
    return InvalidError("BAD_PAGE_TOKEN", message, field="page_token")
