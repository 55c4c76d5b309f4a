"""The client's dataclasses keep up with the protocol, and its docstrings make a whole reference."""

import inspect
import re
from dataclasses import fields, is_dataclass
from enum import StrEnum
from typing import get_args, get_type_hints

import pytest

import horoball_marketer
from horoball.v1 import account_pb2, campaign_pb2, marketer_pb2, match_pb2
from horoball_marketer.messages import Record
from horoball_web.archives import PACKAGES

ROOTS = {
    horoball_marketer.Match: match_pb2.MatchResponse,
    horoball_marketer.Segment: match_pb2.Segment,
    horoball_marketer.CategoryEntry: match_pb2.CategoryEntry,
    horoball_marketer.AttributeEntry: match_pb2.AttributeEntry,
    horoball_marketer.SavedAudience: marketer_pb2.SavedAudience,
    horoball_marketer.Resolution: marketer_pb2.ResolveCategoriesResponse.Resolution,
    horoball_marketer.CampaignResults: marketer_pb2.GetResultsResponse,
    horoball_marketer.Forecast: campaign_pb2.Forecast,
    horoball_marketer.Picture: campaign_pb2.Picture,
    horoball_marketer.Identity: account_pb2.Identity,
    horoball_marketer.Invoice: account_pb2.Invoice,
}
PUBLIC = [getattr(horoball_marketer, name) for name in horoball_marketer.__all__]


def lacking(kind, descriptor):
    """Yield each field and each enum's value of a message, at any depth, that its dataclass does not have."""
    hints = get_type_hints(kind)
    for field in descriptor.fields:
        if field.name.removesuffix("_bounds") not in {*hints, "next_page_token"}:
            yield field.full_name
        hint = hints.get(field.name, object)
        inner = next(iter(get_args(hint)), hint)
        if issubclass(inner, Record):
            yield from lacking(inner, field.message_type)
        if issubclass(inner, StrEnum):
            names = [value.name for value in field.enum_type.values[1:]]
            yield from (name for name in names if not name.endswith(tuple(inner.__members__)))


@pytest.mark.parametrize("kind", ROOTS)
def test_every_field_of_an_answer_is_in_its_dataclass(kind):
    assert list(lacking(kind, ROOTS[kind].DESCRIPTOR)) == []
    assert isinstance(kind.from_message(ROOTS[kind]()), kind)


def test_a_state_from_a_newer_coordinator_is_unknown():
    assert horoball_marketer.Campaign.from_message(campaign_pb2.Campaign(state=99)).state == "unknown"


def documented(subject):
    return set(re.findall(r"(?m)^ +\**(\w+): ", inspect.getdoc(subject)))


@pytest.mark.parametrize("kind", list(filter(is_dataclass, PUBLIC)))
def test_every_field_is_documented(kind):
    assert {field.name for field in fields(kind)} <= documented(kind)


def test_every_call_with_options_documents_them():
    owners = [
        getattr(horoball_marketer, name) for name in ("MarketerClient", "Campaigns", "Categories", "Drafts")
    ]
    owners += [horoball_marketer.SavedAudiences, horoball_marketer.starts, horoball_marketer]
    calls = [call for owner in owners for name, call in vars(owner).items() if not name.startswith("_")]
    for call in filter(inspect.isfunction, calls):
        parameters = set(inspect.signature(call).parameters) - {"self"}
        assert inspect.getdoc(call), call
        assert len(parameters) < 2 or parameters <= documented(call), call


def test_a_browser_does_not_download_the_client():
    assert "horoball_marketer" not in PACKAGES
