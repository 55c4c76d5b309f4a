"""A new taxonomy, or new sensitive flags, under live campaigns and offline phones."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.model.item_model import ItemModel
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.schema.sensitive_flags import Flags, flag, pins_for, revise_schema
from horoball.v1 import campaign_pb2, marketer_pb2, match_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import audience_to_proto
from horoball_readers.tables import write_table
from horoball_sdk.testing import Audience
from horoball_server.coordinator.rules.schema_changes import SchemaChange
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.step import ITEM_MODEL
from tests.harness import COFFEE, SCHEMA

ESPRESSO = "Food > Coffee > Espresso"
TEA = "Food > Tea"
JAZZ = "Music > Jazz"
DIABETES = "Health > Diabetes"


def edited(*, removed=(), added=(), moved=(), renamed=(), schema=SCHEMA):
    """`added` and `moved` give ids their parents, and `renamed` their names."""
    old = schema.taxonomy
    parents = {
        category: old.ids[at] if at >= 0 else None for category, at in zip(old.ids, old.parents, strict=True)
    }
    parents |= dict(added) | dict(moved)
    names = dict(zip(old.ids, old.names, strict=True)) | dict(renamed)
    ids = [category for category in parents if category not in removed]
    taxonomy = replace(
        old,
        ids=tuple(ids),
        names=tuple(names.get(category, category) for category in ids),
        parents=np.array([ids.index(parents[category]) if parents[category] else -1 for category in ids]),
        flagged=np.zeros(len(ids), bool),
    )
    return replace(schema, taxonomy=taxonomy)


@pytest.fixture
def update(horoball, tmp_path):
    def run(world, schema=None, *options):
        if schema:
            tree = schema.taxonomy
            parents = [tree.ids[parent] if parent >= 0 else "" for parent in tree.parents]
            rows = zip(tree.ids, tree.names, parents, strict=True)
            write_table(tmp_path / "tree.csv", ["id", "name", "parent_id"], rows)
            options = ("--taxonomy", tmp_path / "tree.csv", *options)
        printed = horoball("schema", "update", "-d", world.deployment.folder, "--flags-reviewed", *options)
        world.settle()
        return printed

    return run


def campaign(world, name):
    return world.marketer.GetCampaign(marketer_pb2.GetCampaignRequest(name=name)).campaign


def points(world):
    knowledge = latest_knowledge(world.deployment.folder)
    model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
    return dict(zip(knowledge.schema.taxonomy.ids, model.points, strict=False))


def test_a_removed_id_pauses_its_campaign_and_an_offline_phone_loses_nothing(world, update):
    kept = world.launch(sponsor="Kept")
    doomed = world.launch(Audience(all_of=(("Coffee",), (JAZZ,))), sponsor="Doomed")
    phone = world.phone("Espresso", "Jazz")
    phone.sync()
    before = points(world)
    new = edited(removed=[JAZZ], added={"Mocha": "Food > Coffee"})

    assert f"Pauses {doomed}" in update(world, new, "--dry-run")
    assert world.status().latest_model_version == 1
    assert "1 added, 1 removed" in update(world, new)
    assert campaign(world, kept).state == campaign_pb2.Campaign.STATE_ACTIVE
    assert campaign(world, doomed).state_note == f"Category {JAZZ} is no longer in the taxonomy."
    after = points(world)
    assert np.array_equal(after[ESPRESSO], before[ESPRESSO])
    assert 0 < np.linalg.norm(after["Mocha"] - after["Food > Coffee"]) < 0.1

    assert len(phone.offers()) == 2
    phone.sync()
    assert [offer.sponsor for offer in phone.offers()] == ["Kept"]
    assert {interest.category_id: interest.path for interest in phone.interests()} == {
        ESPRESSO: ESPRESSO,
        JAZZ: None,
    }
    update(world, SCHEMA)
    phone.sync()
    assert {interest.path for interest in phone.interests()} == {ESPRESSO, JAZZ}


def test_a_campaign_that_a_move_would_widen_never_reaches_the_newcomers(world, update):
    name = world.launch(COFFEE)
    phone = world.phone("Tea")
    update(world, edited(moved={TEA: "Food > Coffee"}))
    phone.sync()
    assert phone.offers() == []
    assert "would widen the audience" in campaign(world, name).state_note
    world.marketer.ResumeCampaign(marketer_pb2.ResumeCampaignRequest(name=name))
    phone.sync()
    assert len(phone.offers()) == 1


@pytest.mark.parametrize(
    ("audience", "new"),
    [
        (Audience(none_of=("Food",)), flag(edited(removed=[TEA]))),
        (Audience(none_of=("Food",)), flag(edited(moved={TEA: "Music"}))),
        (Audience(none_of=("Food",)), flag(SCHEMA, Flags(add=frozenset([TEA])))),
        (Audience(all_of=(("Food",),)), flag(edited(moved={DIABETES: "Food"}, renamed={DIABETES: "Sweets"}))),
        (Audience(all_of=((TEA,),)), flag(edited(renamed={TEA: "Motorcycles"}))),
    ],
)
def test_every_other_way_to_reach_more_people_is_noticed(audience, new, refused):
    listing = Listing(
        campaign_id=1, sponsor="s", creative=Creative("t"), audience=audience, starts_at=0, ends_at=1
    )
    with refused("AUDIENCE_CHANGED"):
        SchemaChange(flag(SCHEMA), new).check_audience(listing)


def test_a_taxonomy_that_uses_the_ids_for_other_things_is_refused(world, update, refused):
    other = edited(renamed={category: f"Thing {n}" for n, category in enumerate(SCHEMA.taxonomy.ids)})
    with refused("IDS_REUSED"):
        update(world, other)
    assert "15 renamed" in update(world, other, "--allow-renaming")
    assert world.deployment.app().sensitive.add >= {"Health", DIABETES}
    assert latest_knowledge(world.deployment.folder).schema.taxonomy.sensitive.sum() == 2


def test_a_round_that_phones_paid_for_is_learned_from_and_the_plan_goes_on(learning, update):
    world, phones = learning
    for phone in phones:
        phone.sync()
    before = points(world)
    update(world, edited(removed=["Sport > Running"]))
    assert not np.array_equal(points(world)[ESPRESSO], before[ESPRESSO])
    assert "Sport > Running" not in points(world)
    assert [phone.sync().reported for phone in phones] == [["training"]] * 2
    world.settle()
    assert world.status().steps_done == 2


def test_a_round_that_few_have_joined_starts_again_in_the_new_schema(learning, update):
    world, phones = learning
    update(world, edited(removed=["Sport > Running"]))
    status = world.status()
    assert [round_.state for round_ in status.rounds] == [pb.Round.STATE_OPEN, pb.Round.STATE_ABANDONED]
    assert (status.steps_done, phones[0].sync().reported) == (0, ["training"])


def test_a_rollback_does_not_take_back_a_flag(world, update):
    update(world, None, "--flag", "Tea")
    assert TEA in world.deployment.app().sensitive.add
    world.operator.RollBackModel(pb.RollBackModelRequest(version=1))
    world.settle()
    phone = world.phone("Tea")  # It has the app from before the flag.
    phone.sync()
    assert [interest.sensitive for interest in phone.interests()] == [True]


@pytest.mark.slow
def test_match_outlasts_a_new_flag_and_waits_for_the_critic_after_a_new_category(make_world, update, refused):
    world = make_world(start_cohort=2, target_cohort=2, dimensions=2)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea")]

    def join_rounds(count):
        for _ in range(count):
            for phone in phones:
                phone.sync()
            world.settle()

    join_rounds(4)

    def state(audience=COFFEE):
        return world.marketer.Match(match_pb2.MatchRequest(audience=audience_to_proto(audience))).state

    assert "Match will" not in update(world, None, "--flag", "Tea", "--flag", "age")
    assert state() != match_pb2.REACH_STATE_MODEL_NOT_READY
    with refused("SENSITIVE_CATEGORY"):
        state(Audience(all_of=(("Tea",),)))
    assert "Match will" in update(world, edited(added={"Mocha": "Food > Coffee"}))
    assert state() == match_pb2.REACH_STATE_MODEL_NOT_READY
    join_rounds(1)
    assert state() != match_pb2.REACH_STATE_MODEL_NOT_READY


def test_a_category_stays_sensitive_when_it_moves_and_a_branch_can_be_cleared_whole():
    flags = Flags(add=frozenset(["Music"]))
    old = flag(SCHEMA, flags)
    moved, pins = revise_schema(old, pins_for(old, flags), edited(moved={JAZZ: "Food"}), Flags())
    cleared, pins = revise_schema(moved, pins, moved, Flags(clear=frozenset(["Music"])))
    for schema in cleared, flag(edited(moved={JAZZ: "Food"}), pins):
        sensitive = dict(zip(schema.taxonomy.ids, schema.taxonomy.sensitive, strict=True))
        assert [sensitive[category] for category in (JAZZ, "Music", "Music > Opera")] == [True, False, False]


def test_no_round_opens_on_a_model_that_was_rolled_back_while_its_inputs_were_prepared(learning, refused):
    world, phones = learning
    for phone in phones:
        phone.sync()
    while world.status().steps_done == 0:
        world.server.jobs.step_if_due("learning")

    def interrupted(function, *given):
        world.operator.RollBackModel(pb.RollBackModelRequest(version=1))
        return function(*given)

    world.coordinator.run = interrupted
    with refused("CONCURRENT_CHANGE"):
        world.server.jobs.step_if_due("learning")
