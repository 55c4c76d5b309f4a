"""A marketer's drafts: campaigns, or changes to them, that are kept unchecked until they are launched."""

import hashlib
from dataclasses import dataclass

from horoball.errors import ExhaustedError, InvalidError, RefusedError

MAX_DRAFTS = 100
"""The most drafts that one marketer may keep."""
MAX_DRAFT_BYTES = 2**18
"""The largest draft. No larger campaign would fit a marketer's share of the catalog."""


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A draft as the coordinator keeps it."""

    marketer: str
    id: int
    content: bytes
    """What the marketer wrote, as a serialised message."""
    pictures: tuple[str, ...]
    """The digests of the pictures that the content names. None of them is deleted while the draft is kept."""
    updated_at: int

    def __post_init__(self) -> None:
        if len(self.content) > MAX_DRAFT_BYTES:
            message = (
                f"The draft has {len(self.content):,} bytes, and the limit is {MAX_DRAFT_BYTES:,}. "
                "Name fewer categories, or name them by id."
            )
            raise InvalidError("DRAFT_TOO_LARGE", message, field="saved_draft")

    @property
    def etag(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:32]


def name_of(draft_id: int) -> str:
    """Return a draft's resource name, which is also the request id of the campaign that it launches."""
    return f"drafts/{draft_id}"


def check_unchanged(draft: Draft | None, etag: str) -> None:
    """Refuse to act on a draft that is not as its marketer last read it. An empty etag stands for no draft."""
    if etag != (draft.etag if draft else ""):
        happened = "changed" if draft else "deleted"
        raise RefusedError("DRAFT_CHANGED", f"The draft has been {happened} since you read it.", field="etag")


def check_room(count: int) -> None:
    """Refuse one more draft to a marketer who has this many."""
    if count >= MAX_DRAFTS:
        raise ExhaustedError(
            "TOO_MANY_DRAFTS", f"You have {MAX_DRAFTS:,} drafts, which is the limit. Delete one."
        )
