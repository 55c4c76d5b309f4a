"""Pictures as the coordinator keeps them, and each marketer's share of those that every phone downloads."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from horoball import limits
from horoball.errors import ExhaustedError

FEW_PICTURES = 4
"""The pictures that a marketer may have for as long as any room is left: enough for one experiment."""


@dataclass(frozen=True)
class Picture:
    """A picture as phones download it, with its size in pixels."""

    content: bytes
    width: int
    height: int

    @property
    def digest(self) -> str:
        """The SHA-256 of the picture in hexadecimal, by which creatives name it."""
        return hashlib.sha256(self.content).hexdigest()


def check_share(own: Collection[str]) -> None:
    """Refuse a change that would give one marketer's running campaigns these pictures, if they are too many."""
    if len(own) > limits.MAX_PICTURES_PER_MARKETER:
        message = (
            f"Every phone downloads every picture, so your campaigns can have {limits.MAX_PICTURES_PER_MARKETER} "
            "different ones at a time. Use one of those again, leave the picture out, or end another campaign."
        )
        raise ExhaustedError("PICTURE_SHARE_FULL", message, field="creative.picture")


def check_total(by_marketer: Mapping[str, Collection[str]], marketer: str) -> None:
    """Refuse a marketer's change that would list these pictures together, if it leaves too little room for others.

    Past a few pictures, a marketer may hold no more than are still free. So the last room is kept for newcomers.
    """
    free = limits.MAX_PICTURES - sum(map(len, by_marketer.values()))
    if free < 0 or len(by_marketer[marketer]) > max(free, FEW_PICTURES):
        message = (
            "Every phone downloads every picture, and there is no room for this one while the campaign runs. Use one "
            "that another of your campaigns has for all of that time, leave the picture out, or wait until other "
            "campaigns have ended."
        )
        raise ExhaustedError("PICTURES_FULL", message, field="creative.picture")
