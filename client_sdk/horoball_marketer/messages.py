"""Converting between the protocol's messages and the client's dataclasses, whose fields have the same names.

A field's annotation says how it is read. So a new field of a message needs only a line in its dataclass.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Self, TypeVar, cast, get_args, get_origin, get_type_hints

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from horoball.errors import InvalidError
from horoball.offers import audience as core
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from horoball_marketer.audience import Audience

Request = TypeVar("Request", bound=Message)
_Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class Figure:
    """An estimate of a count, a share, a ratio or an amount of money, with its 95% interval.

    Attributes:
        estimate: The best guess. A reach is a whole number.
        low: The interval's lower end.
        high: The interval's upper end.
        too_few_to_tell: True if noise dominates. The interval still holds, but the estimate means little.
    """

    estimate: float
    low: float
    high: float
    too_few_to_tell: bool = False


class Record:
    """The base of the frozen dataclasses that stand for a message of the protocol."""

    _message: Message

    @classmethod
    def from_message(cls, message: Message, /, **others: Any) -> Self:
        """Convert a message that a generated stub returned.

        Args:
            message: The message that this class stands for.
            **others: Values for the fields that the message does not have.
        """
        readers = _readers(cast(type, cls), message.DESCRIPTOR)
        values = {name: read(message) for name, read in readers.items()}
        record = cls(**values, **others)
        object.__setattr__(record, "_message", message)
        return record


class Result(Record):
    """The base of the frozen dataclasses that hold an answer of the coordinator."""

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as it was received, in the JSON that the command line prints with `--json`."""
        return message_to_dict(self._message)


def message_to_dict(message: Message) -> dict[str, Any]:
    """Convert a message to JSON values. Its 64-bit integers stay numbers, where protobuf would quote them."""
    found = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        nested = field.message_type
        if field.name not in found or (nested and nested.full_name.startswith("google.protobuf.")):
            continue
        is_list = isinstance(found[field.name], list)
        if nested and nested.GetOptions().map_entry:
            found[field.name] = {
                key: entry if isinstance(entry, int | str) else message_to_dict(entry)
                for key, entry in value.items()
            }
        elif nested:
            found[field.name] = list(map(message_to_dict, value)) if is_list else message_to_dict(value)
        elif field.type == field.TYPE_INT64 and not is_list:
            found[field.name] = value
    return found


def build(kind: type[Request], /, **values: Any) -> Request:
    """Build a request from dataclasses and plain values, or raise InvalidError for one that it cannot hold."""
    try:
        return kind(**_written(values))
    except (TypeError, ValueError) as error:
        raise InvalidError("BAD_VALUE", f"A value has the wrong type or is out of range: {error}") from None


def _written(value: Any, name: str = "") -> Any:
    """Return a value in the form that a message's constructor takes. `name` is its field, for a refusal."""
    match value:
        case core.Audience():
            return audience_to_proto(value)
        case Record():
            return _written({field.name: getattr(value, field.name) for field in fields(value)})  # type: ignore[arg-type]
        case datetime() if value.utcoffset() is None:
            raise InvalidError("BAD_VALUE", f"{name} needs a time zone, such as datetime.UTC.", field=name)
        case datetime():
            return {"seconds": int(value.timestamp())}
        case timedelta():
            return {"seconds": round(value.total_seconds())}
        case Mapping():
            return {key: _written(entry, key) for key, entry in value.items()}
        case Iterable() if not isinstance(value, str | bytes):
            return [_written(entry, name) for entry in value]
    return value


@cache
def _readers(kind: type, descriptor: Descriptor) -> dict[str, _Reader]:
    """Return a function for each field that a dataclass shares with a message, which reads it from the message."""
    hints = get_type_hints(kind)
    shared = [field.name for field in fields(kind) if field.name in descriptor.fields_by_name]
    return {name: _field_reader(hints[name], descriptor.fields_by_name[name]) for name in shared}


def _field_reader(hint: Any, field: FieldDescriptor) -> _Reader:
    name = field.name
    if isinstance(hint, UnionType):
        [present] = set(get_args(hint)) - {NoneType}
        read = _field_reader(present, field)
        if field.has_presence:
            return lambda message: read(message) if message.HasField(name) else None
        return lambda message: read(message) if getattr(message, name) else None
    if hint is Figure and not field.message_type:  # A share or a lift has its interval in a field beside it.
        return lambda message: _figure(getattr(message, name), getattr(message, f"{name}_bounds"))
    convert = _converter(hint, field)
    return lambda message: convert(getattr(message, name))


def _converter(hint: Any, field: FieldDescriptor) -> _Reader:
    if get_origin(hint) in (tuple, Sequence):
        convert = _converter(get_args(hint)[0], field)
        return lambda values: tuple(map(convert, values))
    if get_origin(hint) is Mapping:
        return dict
    if issubclass(hint, Record):
        return hint.from_message  # type: ignore[no-any-return]
    if issubclass(hint, StrEnum):
        return _enum_converter(hint, field)
    return _CONVERTERS.get(hint, lambda value: value)


def _enum_converter(kind: type[StrEnum], field: FieldDescriptor) -> _Reader:
    """Return a function from an enum's number to its member. A number from a newer server is UNKNOWN."""
    assert field.enum_type is not None
    unspecified, *values = field.enum_type.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    members = {value.number: kind[value.name.removeprefix(prefix)] for value in values}
    return lambda number: members.get(number, kind["UNKNOWN"])


def _figure(estimate: float, interval: Any) -> Figure:
    return Figure(estimate, interval.low, interval.high, getattr(interval, "too_few_to_tell", False))


_CONVERTERS: dict[type, _Reader] = {
    Audience: lambda message: Audience(**vars(audience_from_proto(message))),
    Figure: lambda message: _figure(message.estimate, message),
    datetime: lambda message: datetime.fromtimestamp(message.seconds, UTC),
    timedelta: lambda message: timedelta(seconds=message.seconds),
}
