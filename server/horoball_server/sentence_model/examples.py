"""The model-labelled examples of sensitive and harmless names, and the variant words, read from examples.toml."""

import re
import tomllib
from importlib.resources import files

from horoball.schema.word_list import SECTIONS

_STATED = tomllib.loads(files("horoball_server.sentence_model").joinpath("examples.toml").read_text("utf-8"))


def _names(key: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split("[,\n]", _STATED[key].strip()))


SENSITIVE = _names("sensitive")
NONSENSE = _names("nonsense")
HARMLESS = (*_names("harmless"), *NONSENSE, *(phrase.replace("-", " ") for phrase in SECTIONS["harmless"]))
SENSITIVE_ATTRIBUTES = (*SENSITIVE, *_names("sensitive_attributes"))
HARMLESS_ATTRIBUTES = (*HARMLESS, *_names("harmless_attributes"))
VARIANTS: dict[str, str] = _STATED["variants"]
