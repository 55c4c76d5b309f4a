"""Printing a protobuf message, as JSON for programs or in words for people."""

import json
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

Shown = TypeVar("Shown", bound=Message)
Extra = ParamSpec("Extra")


def show(
    message: Shown,
    as_json: bool,
    print_for_people: Callable[Concatenate[Shown, Extra], None],
    *args: Extra.args,
    **kwargs: Extra.kwargs,
) -> None:
    """Print a message as one line of JSON, or else pass it to `print_for_people` with any further arguments."""
    if as_json:
        print(json.dumps(_as_json(message), ensure_ascii=False))
    else:
        print_for_people(message, *args, **kwargs)


def _as_json(message: Message) -> Any:
    """Convert a message for JSON output. Its 64-bit integers stay numbers, where protobuf would quote them."""
    found = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        nested = field.message_type
        if field.name not in found or (nested and nested.full_name.startswith("google.protobuf.")):
            continue
        if nested and nested.GetOptions().map_entry:
            found[field.name] = {
                key: entry if isinstance(entry, int | str) else _as_json(entry)
                for key, entry in value.items()
            }
        elif nested:
            found[field.name] = list(map(_as_json, value)) if field.is_repeated else _as_json(value)
        elif field.type == field.TYPE_INT64 and not field.is_repeated:
            found[field.name] = value
    return found
