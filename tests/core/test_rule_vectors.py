"""The vectors of docs/vectors.json for sensitive flags, offer choice and downloads."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

from horoball.errors import InvalidError
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.offers.goals import is_sensitive_event
from horoball.offers.selection import Threshold, Viewer
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import Flags, enforced, flag, is_listed
from horoball.tasks.registry import TASKS
from horoball.text import fold
from horoball.v1 import audience_pb2, catalog_pb2, public_pb2
from horoball.wire.catalog import audience_from_proto, decode_catalog, encode_catalog
from horoball.wire.public import decode_arrays, decode_schema, encode_arrays, encode_schema
from horoball_sdk.offers import viewer_for
from tests.core import second_rules

VECTORS = json.loads((Path(__file__).parents[2] / "docs/vectors.json").read_text("utf-8"))
BYTES = {name: bytes.fromhex(case["bytes"]) for name, case in VECTORS["serialised"].items()}
SCHEMA = decode_schema(BYTES["schema"])


@pytest.mark.parametrize("name", BYTES)
def test_a_downloads_digest(name):
    assert hashlib.sha256(BYTES[name]).hexdigest() == VECTORS["serialised"][name]["digest"]


def test_the_serialised_schema():
    found = {
        "ids": list(SCHEMA.taxonomy.ids),
        "parents": SCHEMA.taxonomy.parents.tolist(),
        "attributes": {attribute.name: list(attribute.values) for attribute in SCHEMA.attributes},
    }
    assert (found, encode_schema(SCHEMA)) == (VECTORS["schema"], BYTES["schema"])


@pytest.mark.parametrize(
    ("name", "task"), [("model", "training"), ("critic_inputs", "critic"), ("results", "results")]
)
def test_serialised_arrays(name, task):
    arrays = decode_arrays(BYTES[name])
    for key, values in VECTORS[name].get("inputs", VECTORS[name]).items():
        np.testing.assert_allclose(arrays[key], values, rtol=1e-6)
    example = VECTORS["results"]["cases"][0]["vector"] if task == "results" else VECTORS["people"][0][task]
    assert (TASKS[task].build(SCHEMA, arrays).length, encode_arrays(arrays)) == (len(example), BYTES[name])


def test_the_serialised_catalog():
    stated = ParseDict(VECTORS["serialised"]["catalog"]["json"], catalog_pb2.Catalog())
    assert catalog_pb2.Catalog.FromString(BYTES["catalog"]) == stated
    assert encode_catalog(decode_catalog(BYTES["catalog"])) == BYTES["catalog"]


@pytest.mark.parametrize("case", VECTORS["fold"])
def test_folding(case):
    assert fold(case["text"]) == second_rules.fold(case["text"]) == case["folded"]


def test_white_space_is_as_the_protocol_lists_it():
    plane = " ".join(f"a{chr(code)}b" for code in range(0xD800))
    assert fold(plane) == second_rules.fold(plane)


@pytest.mark.parametrize("case", VECTORS["word_list"], ids=lambda case: case["text"])
def test_the_word_list(case):
    text = case["text"]
    [attribute] = flag(Schema(SCHEMA.taxonomy, (Attribute(text, ("a",)),))).attributes
    assert is_listed(text) == second_rules.is_listed(text) == case["category"]
    assert attribute.sensitive == second_rules.is_listed(text, "attributes") == case["attribute"]


@pytest.mark.parametrize("case", VECTORS["flags"]["cases"])
def test_flags_and_pins(case):
    stated = VECTORS["flags"]["schema"]
    events = VECTORS["flags"]["events"]
    published = decode_schema(ParseDict(stated, public_pb2.Schema()).SerializeToString())
    own = enforced(published, Flags(frozenset(case["add"]), frozenset(case["clear"]), case["cleared_as"]))
    ours = [own.taxonomy.ids[category] for category in np.flatnonzero(own.taxonomy.sensitive)]
    ours += [f"attribute:{attribute.name}" for attribute in own.attributes if attribute.sensitive]
    assert (
        ours
        == second_rules.sensitive(stated, case["add"], case["clear"], case["cleared_as"])
        == case["sensitive"]
    )
    assert (
        [name for name in events if is_sensitive_event(name, own)]
        == [name for name in events if second_rules.is_sensitive_event(name, stated, ours)]
        == case["sensitive_events"]
    )


def offer(case, stated, lot):
    own = enforced(SCHEMA, Flags(frozenset(case["add"])))
    ids = SCHEMA.taxonomy.ids
    wanted = audience_from_proto(ParseDict(case["audience"], audience_pb2.Audience()))
    listing = Listing(
        campaign_id=1, sponsor="S", creative=Creative("T"), audience=wanted, starts_at=0, ends_at=1
    )
    try:
        audience = listing.audience_in(own)
    except InvalidError:
        return "left out"
    likes, dislikes = ([ids[row] for row in stated[kind]] for kind in ("likes", "dislikes"))
    model = ItemModel.from_arrays(SCHEMA, decode_arrays(BYTES["model"]))
    rows, days_ago, amounts = np.reshape(case.get("purchases", []), (-1, 3)).astype(int).T
    bought = own.purchases(
        [ids[row] for row in rows], days_ago, amounts, recorded_days=stated.get("recorded_days", 0)
    )
    if weights := stated.get("buyer_weights"):
        model = replace(model, buyer_weights=np.array(weights, np.float32))
    person = own.person(likes, dislikes, stated["attributes"], purchases=bought)
    viewer = Viewer(own, model, person, draw=lot - audience.offset, buyers=LikelyBuyers(model))
    return viewer.select(audience, None if case["threshold"] is None else Threshold(case["threshold"]))


@pytest.mark.parametrize("case", VECTORS["offers"]["cases"])
def test_offer_choice(case):
    person = VECTORS["people"][case["person"]]
    lot = VECTORS["offers"]["lot"]
    expected = "left out" if case["left_out"] else case["score"]
    for found in offer(case, person, lot), second_rules.offer(case, VECTORS["schema"], person, lot):
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("case", VECTORS["purchase_offers"]["cases"])
def test_offer_choice_by_purchases(case):
    person = VECTORS["buyers"][0]
    amounts = VECTORS["purchase_offers"]["amounts_minor"]
    lines = [[*purchase, amount] for purchase, amount in zip(person["purchases"], amounts, strict=True)]
    case = {**case, "purchases": lines}
    lot = VECTORS["offers"]["lot"]
    expected = "left out" if case["left_out"] else case["score"]
    for found in offer(case, person, lot), second_rules.purchase_offer(case, VECTORS["schema"], person, lot):
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("case", VECTORS["fits"])
def test_fit(case):
    stated = VECTORS["people"][case["person"]]
    ids = SCHEMA.taxonomy.ids
    person = SCHEMA.person(
        [ids[row] for row in stated["likes"]], [ids[row] for row in stated["dislikes"]], stated["attributes"]
    )
    viewer = viewer_for(SCHEMA, ItemModel.from_arrays(SCHEMA, decode_arrays(BYTES["model"])), person, b"")
    ours = viewer.fit.of(resolve(Audience(tuple(map(tuple, case["all_of"]))), SCHEMA))
    second = second_rules.fit(case["all_of"], VECTORS["schema"], VECTORS["model"]["popularity"], stated)
    assert [ours, second] == pytest.approx([case["fit"]] * 2, abs=1e-5)
