"""The conventions that the services share: resource names, pages and update masks (AIP-122, 158 and 134)."""

import hashlib
import re
from collections.abc import Sequence
from typing import Protocol, TypeVar

from google.protobuf.field_mask_pb2 import FieldMask

from horoball import limits
from horoball.errors import InvalidError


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
    if request.page_size < 0:
        raise InvalidError("BAD_PAGE_SIZE", "page_size cannot be negative.", field="page_size")
    mark = hashlib.sha256(scope.encode()).hexdigest()[:8]
    offset = token.removeprefix(mark)
    if token and not (token.startswith(mark) and offset.isdecimal() and len(offset) < 10):
        message = "page_token does not belong to this list, or the list has changed. Start again."
        raise InvalidError("BAD_PAGE_TOKEN", message, field="page_token")
    start = int(offset or 0)
    end = start + min(request.page_size or limits.DEFAULT_PAGE_SIZE, limits.MAX_PAGE_SIZE)
    return items[start:end], f"{mark}{end}" if end < len(items) else ""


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
