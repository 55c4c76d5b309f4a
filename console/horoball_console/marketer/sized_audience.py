"""Audiences as forms carry them. A form holds the audience itself, and never a name that could come to mean another."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from google.protobuf import json_format

from horoball import limits
from horoball.errors import InvalidError
from horoball.v1 import audience_pb2
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from horoball_console import coordinator
from horoball_marketer import Audience, Match, Resolution


@dataclass(frozen=True)
class SizedAudience:
    """An audience with the number of people to aim for, where zero means the audience as stated."""

    audience: Audience = field(default_factory=Audience)
    size: int = 0

    @classmethod
    def posted(cls, form: Mapping[str, str]) -> "SizedAudience":
        """Read an audience and its size from a posted form, or raise InvalidError."""
        size = form.get("size", "").strip() or "0"
        if not re.fullmatch("[0-9]{1,10}", size) or int(size) > limits.MAX_AUDIENCE_SIZE:
            problem = f"The size must be a whole number of people, up to {limits.MAX_AUDIENCE_SIZE:,}."
            raise InvalidError("BAD_SIZE", problem, field="size")
        try:
            message = json_format.Parse(form.get("audience") or "{}", audience_pb2.Audience())
        except json_format.ParseError:
            raise InvalidError("BAD_AUDIENCE", "The audience cannot be read.", field="audience") from None
        return cls(Audience(**vars(audience_from_proto(message))), int(size))

    @classmethod
    def from_value(cls, value: str) -> "SizedAudience":
        """Read an audience and its size from their `value`, or raise InvalidError."""
        size, _, audience = value.partition(" ")
        return cls.posted({"size": size, "audience": audience})

    @property
    def json(self) -> str:
        """The audience as JSON, for a form's hidden field."""
        return json_format.MessageToJson(audience_to_proto(self.audience), indent=None, sort_keys=True)

    @property
    def value(self) -> str:
        """The audience and its size as one text, for an option of a list."""
        return f"{self.size} {self.json}"

    def match(self, *, people: int = 1, with_disc: bool = False) -> Match:
        """Ask Match about the audience at its size. `people` is the number of synthetic people to list."""
        return coordinator.marketer().match(self.audience, size=self.size, people=people, with_disc=with_disc)


def resolved(names: Sequence[str]) -> dict[str, Resolution]:
    """Return what each of these ids, paths or names stands for. Any beyond an audience's limit are left out."""
    asked = list(dict.fromkeys(names))[: limits.MAX_AUDIENCE_CATEGORIES]
    return dict(zip(asked, coordinator.marketer().categories.resolve(asked), strict=True)) if asked else {}


def paths_of(names: Sequence[str]) -> list[str]:
    """Return the path of each of these categories. A name that stands for none is returned as it is."""
    paths = {name: found.category.path for name, found in resolved(names).items() if found.category}
    return [paths.get(name, name) for name in names]
