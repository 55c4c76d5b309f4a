"""The bridge that turns a page's calls, as JSON, into calls of a Profile.

It reads each method's signature, so a new method or field of the SDK needs no code here.
"""

import inspect
import json
from collections.abc import Callable
from typing import Any

from horoball.errors import HoroballError, InvalidError, NotFoundError
from horoball_sdk import Conditions, Line, Offer, Profile, Purchase, arguments
from horoball_sdk.browser import values

NETWORK_METHODS = ("sync", "sync_if_overdue", "statement", "export")
"""The methods that let other calls run while they wait. Inside a batch, those calls would become part of it."""


class Bridge:
    """A profile behind one function from JSON to JSON."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._offers: dict[int, Offer] = {}
        """The offers that the page was given, by id. An offer holds more than the page sees of it."""

    def answer(self, request: str) -> str:
        """Make the call `{"method": ..., "given": [...]}`, and return the reply that `reply_of` describes."""
        return reply_of(lambda: self._call(**json.loads(request)))

    def _call(self, method: str, given: list[Any]) -> Any:
        name = values.snake_case(method)
        own_methods: dict[str, Callable[..., Any]] = {"batch": self._batch, "search_categories": self._search}
        if name not in own_methods and (name.startswith("_") or not hasattr(Profile, name)):
            raise InvalidError("UNKNOWN_METHOD", f"A profile has no method {method}.")
        member = own_methods.get(name) or getattr(self._profile, name)
        if not callable(member):
            return member
        try:
            bound = self._bind(inspect.signature(member), given)
        except TypeError as error:
            raise InvalidError("BAD_ARGUMENT", f"{method}: {error}.") from None
        if name == "erase":
            self._offers.clear()
        result = member(*bound.args, **bound.kwargs)
        items = result if isinstance(result, list) else [result]
        self._offers.update((item.id, item) for item in items if isinstance(item, Offer))
        return result

    def _bind(self, signature: inspect.Signature, given: list[Any]) -> inspect.BoundArguments:
        """Match JavaScript's arguments to Python's: one array for `*arguments`, and a last object for the keywords."""
        parameters = signature.parameters.values()
        in_order = [parameter for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]
        if len(given) > len(in_order) + 1:
            raise TypeError("too many arguments")
        positional: list[Any] = []
        for parameter, value in zip(in_order, given, strict=False):
            if parameter.kind is parameter.VAR_POSITIONAL:
                positional += arguments.of_type(value, list, parameter.name)
            elif parameter.annotation is Offer:
                positional.append(self._offer(value))
            elif parameter.annotation is Conditions:
                positional.append(Conditions(**_keywords(value or {}, parameter.name)))
            else:
                positional.append(_RECORDS.get(parameter.name, _as_given)(value))
        options = given[len(in_order)] if len(given) > len(in_order) else {}
        return signature.bind(*positional, **_keywords(options, "options"))

    def _offer(self, given: object) -> Offer:
        """Return the whole offer that the page's copy stands for."""
        id_ = arguments.count(arguments.of_type(given, dict, "offer").get("id"), "offer.id")
        offer = self._offers.get(id_) or self._profile.offer(id_)
        if offer is None:
            raise NotFoundError("UNKNOWN_OFFER", f"The profile has no offer {id_}.", field="offer")
        return offer

    def _batch(self, calls: list[dict[str, Any]]) -> None:
        with self._profile.batch():
            for call in calls:
                if values.snake_case(call["method"]) in NETWORK_METHODS:
                    raise InvalidError("INSIDE_BATCH", f"{call['method']} cannot be called inside a batch.")
                self._call(**call)

    def _search(self, query: str, limit: int = 20) -> list[dict[str, Any]]:
        schema = self._profile.schema()
        if schema is None:
            return []
        found = schema.taxonomy.search(arguments.of_type(query, str, "query"))
        return [values.category(schema.taxonomy, index) for index in found[: arguments.count(limit, "limit")]]


def reply_of(call: Callable[[], Any]) -> str:
    """Return a call's result as JSON: `{"value": ...}`, `{"bytes": [...]}`, or `{"problem": ...}` if it is refused."""
    try:
        result = call()
    except HoroballError as error:
        return json.dumps({"problem": values.plain(error)})
    if isinstance(result, bytes):
        return json.dumps({"bytes": list(result)})
    return json.dumps({"value": values.plain(result)}, allow_nan=False)


def _lines(given: object) -> list[Line]:
    return [Line(**_keywords(line, "line")) for line in arguments.of_type(given, list, "lines")]


def _purchases(given: object) -> list[Purchase]:
    stated = [_keywords(purchase, "purchase") for purchase in arguments.of_type(given, list, "purchases")]
    for fields in stated:
        fields["lines"] = _lines(fields.get("lines"))
    return [Purchase(**fields) for fields in stated]


def _as_given(given: object) -> object:
    return given


_RECORDS: dict[str, Callable[[object], object]] = {"lines": _lines, "purchases": _purchases}
"""How to build each argument that is a list of records, by the parameter's name."""


def _keywords(given: object, field: str) -> dict[str, Any]:
    return {values.snake_case(name): value for name, value in arguments.of_type(given, dict, field).items()}
