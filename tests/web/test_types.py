"""The web host's TypeScript types say what the Python SDK does."""

import inspect
import re
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import pytest

from horoball.errors import HoroballError
from horoball.schema.taxonomy import Taxonomy
from horoball_sdk import Conditions, Line, Profile
from horoball_sdk.browser import values
from horoball_sdk.browser.bridge import NETWORK_METHODS
from horoball_web.toolchain import SOURCE
from tests.harness import SCHEMA

COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
TYPES = re.sub(r"\s|\breadonly\b", "", COMMENT.sub("", (SOURCE / "host/types.ts").read_text()))
"""The types without comments, spaces or `readonly`."""
MEMBERS = {name: member for name, member in vars(Profile).items() if not name.startswith("_")}
PLAIN = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    bytes: "Uint8Array",
    NoneType: "null",
}
SPECIAL = {HoroballError: "Problem", Taxonomy: "Category[]"}


def body(name):
    return re.search(rf"exportinterface{name}{{(.*?);}}(?=export|$)", TYPES)[1] + ";"


def written(kind):
    """Return a Python type as types.ts writes it, and check each record and enumeration that it names."""
    parts = get_args(kind)
    if get_origin(kind) in (Union, UnionType):
        if Line in parts:  # JavaScript has no pairs.
            return written(Line)
        if datetime in parts or Path in parts:
            return "Moment" if datetime in parts else "File"
        return "|".join(map(written, parts))
    if get_origin(kind) is Literal:
        return "|".join(f'"{part}"' for part in parts)
    if get_origin(kind) in (list, tuple, Iterable, Sequence):
        return f"{written(parts[0])}[]"
    if get_origin(kind) is dict:
        record = f"Record<{written(parts[0])},{written(parts[1])}>"
        return record if parts[0] is str else f"Partial<{record}>"
    return (PLAIN | SPECIAL).get(kind) or checked_name(kind)


def checked_name(kind):
    if issubclass(kind, StrEnum):
        stated = re.search(rf"exporttype{kind.__name__}=\|?(.*?);", TYPES)[1]
        assert stated == "|".join(f'"{value}"' for value in kind).replace(" ", "")
    else:
        assert is_dataclass(kind) or hasattr(kind, "_fields"), f"the bridge cannot carry {kind}"
        hints = get_type_hints(kind)
        mark = "?" if kind is Conditions else ""
        fields = {
            f"{values.camel_case(name)}{mark}:{written(hints[name])}" for name in values.public_fields(kind)
        }
        assert set(body(kind.__name__).split(";")[:-1]) == fields
    return kind.__name__


def signature(name):
    """Return a member of Profile as types.ts writes it."""
    function = getattr(MEMBERS[name], "fget", MEMBERS[name])
    hints = get_type_hints(function)
    positional = []
    options = []
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        kind = written(hints[parameter.name])
        is_optional = parameter.default is not parameter.empty or name == "withdraw"
        text = f"{values.camel_case(parameter.name)}{'?' if is_optional else ''}:"
        if parameter.kind is parameter.KEYWORD_ONLY:
            options.append(text + kind.removesuffix("|null"))
        else:
            positional.append(text + kind + ("[]" if parameter.kind is parameter.VAR_POSITIONAL else ""))
    if options:
        mark = "?" if all("?:" in option for option in options) else ""
        positional.append(f"options{mark}:{{{';'.join(options)}}}")
    result = "void" if hints["return"] is NoneType else written(hints["return"])
    return f"({','.join(positional)}):Promise<{result}>"


STATED = dict(re.findall(r"(\w+)(\(.*?\):Promise<.*?>);", body("Profile").replace(",)", ")")))


def test_the_types_have_every_member_and_only_two_more():
    assert STATED.keys() == {*map(values.camel_case, MEMBERS), "closed", "searchCategories"}


@pytest.mark.parametrize("name", sorted(MEMBERS.keys() - {"batch"}))
def test_a_member_takes_and_gives_what_python_does(name):
    assert STATED[values.camel_case(name)] == signature(name)


@pytest.mark.parametrize(
    ("name", "value"),
    [("Problem", values.plain(HoroballError("", ""))), ("Category", values.category(SCHEMA.taxonomy, 0))],
)
def test_a_record_that_the_bridge_makes_itself(name, value):
    assert re.findall(r"(\w+):", body(name)) == list(value)


def test_both_halves_know_which_methods_use_the_network():
    timed = [name for name in MEMBERS if "timeoutSeconds" in STATED[values.camel_case(name)]]
    in_page = re.search(r"NETWORK_METHODS.* = \[(.*?)\]", (SOURCE / "host/connection.ts").read_text())[1]
    assert timed == list(NETWORK_METHODS) == list(map(values.snake_case, re.findall(r"\w+", in_page)))
