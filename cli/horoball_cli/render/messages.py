"""Printing the coordinator's answers, as JSON for programs or in words for people."""

import json
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from google.protobuf.message import Message

from horoball_marketer.messages import Result, message_to_dict
from horoball_marketer.paging import Page

Shown = TypeVar("Shown", bound=Message | Result | Page[Any])
Extra = ParamSpec("Extra")


def show(
    answer: Shown,
    as_json: bool,
    print_for_people: Callable[Concatenate[Shown, Extra], None],
    *args: Extra.args,
    **kwargs: Extra.kwargs,
) -> None:
    """Print an answer as one line of JSON, or else pass it to `print_for_people` with any further arguments."""
    if as_json:
        print_json(message_to_dict(answer) if isinstance(answer, Message) else answer.to_dict())
    else:
        print_for_people(answer, *args, **kwargs)


def print_json(value: object) -> None:
    """Print a value as one line of JSON."""
    print(json.dumps(value, ensure_ascii=False))
