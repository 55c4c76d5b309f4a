"""The options of `campaign create` and `campaign update` that give a creative its picture and its translations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from horoball.errors import InvalidError
from horoball_cli.options import given
from horoball_marketer import MarketerClient, Translation

PANEL = "Picture and languages"
TRANSLATION_FIELDS = ("language", "title", "body", "alt_text")


def _option(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel=PANEL, **settings)


@dataclass(frozen=True)
class CreativeOptions:
    """The options for a picture and for languages. A command that takes them is decorated with `options.grouped`."""

    picture: Annotated[
        str | None, _option(metavar="FILE", help="A JPEG, PNG or WebP file, or '' for none.")
    ] = None
    alt_text: Annotated[str | None, _option(help="What the picture shows. A picture needs this.")] = None
    language: Annotated[
        str | None,
        _option(help="The language of the title and the body, such as en. Translations need this."),
    ] = None
    translations: Annotated[
        list[str] | None,
        _option(
            "--translation",
            metavar="FIELD=VALUE|...",
            help=f"The words in another language: {', '.join(TRANSLATION_FIELDS)}. Repeat for more. '' is none.",
        ),
    ] = None

    def read(self) -> dict[str, Any]:
        """Return the fields of a Creative that were given. The picture is still its file's path."""
        fields = given(**vars(self))
        if self.translations:
            fields["translations"] = [read_translation(text) for text in self.translations if text]
        return fields


def uploaded(client: MarketerClient, path: str) -> str:
    """Upload the picture in a file, and return its digest. No path gives no digest."""
    return client.pictures.upload(path).digest if path else ""


def read_translation(text: str) -> Translation:
    """Read a translation such as "language=es|title=Dos por uno"."""
    fields = read_fields(text, TRANSLATION_FIELDS)
    if not fields.keys() >= {"language", "title"}:
        message = f"A translation takes fields such as 'language=es|title=Dos por uno', and not {text!r}."
        raise InvalidError("BAD_OPTION", message)
    return Translation(**fields)


def read_fields(text: str, names: Sequence[str]) -> dict[str, str]:
    """Read "title=Two for one|body=Today", or return nothing if it is malformed. Any other bar is plain text."""
    before, *parts = re.split(rf"(?:^|\|)\s*({'|'.join(names)})=", text)
    return {} if before else dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
