"""Populations: from a folder, from the Complete Journey, and generated."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from horoball.errors import ConflictError, InvalidError, NotFoundError
from horoball.schema import Attribute
from horoball.schema.sensitive_flags import flag, flagged_names
from horoball_simulator.complete_journey import campaigns, complete_journey
from horoball_simulator.populations.generated import generated_population, generated_record, generated_schema
from horoball_simulator.populations.population import (
    Population,
    Record,
    published_schema,
    read_population,
    write_population,
)
from horoball_simulator.populations.purchases import PurchaseLog

INTERESTS = "person_id,category_id,value\n"
FILES = {
    "taxonomy": "id,name,parent_id,sensitive\nfood,Food,,\ntea,=Tea,food,\nflu,Flu,,\nown,Own,,yes\n",
    "interests": INTERESTS + "b,tea,+1\nb,flu,1\nb,food,-1\nb,tea,1\nc,own,1\n",
    "people": "person_id,age,religion,unused\na,old,,\nb,65+,none,\nd,OLD,,\n",
}


@pytest.fixture
def read(tmp_path):
    def read(**changes):
        for name, text in (FILES | changes).items():
            if text is not None:
                (tmp_path / f"{name}.csv").write_text(text)
        return read_population(tmp_path)

    return read


def test_records_are_raw_and_everyone_in_either_file_counts(read):
    population = read()
    assert population.records == (
        Record("a", attributes={"age": "old"}),
        Record("b", ("tea", "flu"), ("food",), {"age": "65+", "religion": "none"}),
        Record("d", attributes={"age": "old"}),
        Record("c", ("own",)),
    )
    assert population.schema.attributes == (
        Attribute("age", ("65+", "old")),
        Attribute("religion", ("none",), True),
    )


def test_people_hold_nothing_sensitive(read):
    person = read().people[1]
    assert (person.likes.tolist(), person.dislikes.tolist(), person.attributes.tolist()) == (
        [1],
        [0],
        [0, -1],
    )


def test_what_a_population_does_not_use_is_reported(read, tmp_path):
    read(interests="person_id,category_id,value,day\na,tea,1,3\n", persons="person_id\n")
    plain = []
    lived = []
    read_population(tmp_path, plain.append)
    read_population(tmp_path, lived.append, with_days=True)
    assert [note.partition(": ")[2] for note in plain] == [
        "skipped files: 'persons.csv'.",
        "skipped columns: 'day'.",
    ]
    assert lived == plain[:1]


def test_the_people_file_is_optional(read):
    assert read(people=None).person_ids == ("b", "c")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"interests": INTERESTS + "a,soup,1\n"}, "interests.csv, line 2: .* no category with the id 'soup'"),
        ({"interests": INTERESTS + "a,tea,5\n"}, "line 2: value must be 1"),
        ({"interests": INTERESTS + ",tea,1\n"}, "line 2: the person_id is empty"),
        ({"interests": INTERESTS + "a,tea,1\na,tea,-1\n"}, "line 3: 'a' both likes and dislikes 'tea'"),
        ({"interests": INTERESTS, "people": None}, "lists nobody"),
        ({"people": "person_id,age\na,old\na,young\n"}, "people.csv, line 3: 'a' is listed twice"),
        ({"people": "person_id,kids\na,1\nTotal,1\n"}, "line 3: this row is a total"),
        ({"people": "person_id,age,Age\na,1,2\n"}, "line 1: two columns"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(read, changes, message):
    with pytest.raises(InvalidError, match=message):
        read(**changes)


def test_a_missing_file_is_named(read):
    with pytest.raises(NotFoundError, match=r"interests\.csv"):
        read(interests=None)


def test_a_written_population_reads_back_and_overwrites_nothing(read, tmp_path):
    population = read()
    write_population(population, tmp_path / "copy")
    copy = read_population(tmp_path / "copy")
    assert copy.records == population.records
    assert copy.schema.taxonomy.path(1) == "Food > =Tea"
    assert flagged_names(copy.schema) == {"flu", "own", "attribute:religion"}
    assert "tea,'=Tea,food" in (tmp_path / "copy/taxonomy.csv").read_text()
    with pytest.raises(ConflictError):
        write_population(population, tmp_path / "copy")


def test_the_complete_journey_has_its_households_categories_and_campaigns():
    year = complete_journey()
    january = complete_journey(before=date(2017, 2, 1))
    taxonomy = year.schema.taxonomy
    with_attributes = [record for record in year.records if record.attributes]
    assert (len(year), len(taxonomy), len(with_attributes)) == (2_469, 3_690, 801)
    assert taxonomy.sensitive[taxonomy.index["grocery.hispanic"]]
    assert (january.person_ids, january.schema.taxonomy.ids) == (year.person_ids, taxonomy.ids)
    assert set() < set(january.records[0].likes) < set(year.records[0].likes)
    real = campaigns()
    assert (len(real), max(len(campaign.category_ids) for campaign in real)) == (27, 1_453)
    assert all(campaign.start < campaign.end and campaign.redeemed <= campaign.mailed for campaign in real)


@pytest.mark.parametrize("categories", [3, 10, 1_563])
def test_a_generated_schema_has_the_size_asked_for_in_three_levels(categories):
    schema = generated_schema(categories)
    assert (len(schema.taxonomy), schema.taxonomy.depths.max(), len(schema.attributes)) == (categories, 2, 7)
    assert not flagged_names(flag(schema))


def test_a_generated_person_depends_only_on_index_and_seed():
    record = generated_population(5, seed=3).records[4]
    assert record == generated_record(generated_schema(), 4, seed=3)
    assert record.likes != generated_record(generated_schema(), 4, seed=4).likes


def test_generated_people_like_some_branches_and_dislike_others():
    population = generated_population(1_000)
    taxonomy = population.schema.taxonomy
    size = len(taxonomy)

    def by_branch(categories):
        return np.bincount(taxonomy.parents[categories], minlength=size)

    first = np.array([by_branch(person.likes[::2]) for person in population.people])
    second = np.array([by_branch(person.likes[1::2]) for person in population.people])
    disliked = np.array([by_branch(person.dislikes) for person in population.people])
    strangers = np.roll(first, 1, axis=0)
    assert (first * second).sum() > 2 * (strangers * second).sum()
    assert (first * disliked).sum() < 0.7 * (strangers * disliked).sum()
    assert not any(set(record.likes) & set(record.dislikes) for record in population.records)


def test_an_attribute_value_that_few_people_have_is_not_published():
    schema = replace(
        generated_schema(20), attributes=(Attribute("town", ("Big", "Lone")), Attribute("job", ("Rare",)))
    )
    records = [Record(str(number), attributes={"town": "Big"}) for number in range(10)]
    records.append(Record("one", attributes={"town": "Lone", "job": "Rare"}))
    assert published_schema(Population(schema, tuple(records))).attributes == (Attribute("town", ("Big",)),)


def test_names_in_another_case_and_opinions_in_words_are_read_and_ids_that_miss_are_named(tmp_path):
    (tmp_path / "Taxonomy.csv").write_text("id,name,parent_id\nt,Tea,\n")
    (tmp_path / "Interests.CSV").write_text("person_id,category_id,value\n007,t,dislike\n")
    (tmp_path / "People.csv").write_text("person_id,town\n7,Ulm\n")
    notes = []
    records = read_population(tmp_path, notes.append).records
    assert [(record.id, record.dislikes) for record in records] == [("7", ()), ("007", ("t",))]
    assert ["lacks some who have them: '007'" in note for note in notes] == [True]


PURCHASES = "person_id,category_id,day,amount_minor\n"


def test_purchases_may_stand_without_interests_and_their_last_day_is_today(read):
    population = read(
        interests=None, purchases=PURCHASES + "b,tea,9,250\nb,flu,9,7e+02\nb,tea,2,300\ne,own,12,1\n"
    )
    assert (population.person_ids, population.today) == (("a", "b", "d", "e"), 12)
    assert population.records[1].purchases == PurchaseLog(("tea", "tea", "flu"), (2, 9, 9), (300, 250, 700))
    person = population.people[1]
    assert person.likes.tolist() == [1]
    assert (person.purchases.days_ago.tolist(), person.purchases.amounts_minor.tolist()) == (
        [10, 3],
        [300, 250],
    )


def test_written_purchases_read_back(read, tmp_path):
    population = read(purchases=PURCHASES + "a,tea,3,250\n")
    write_population(population, tmp_path / "copy")
    assert read_population(tmp_path / "copy").records == population.records


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,soup,1,1", "no category"), ("a,tea,May,1", "day must be"), ("a,tea,1,2.50", "amount_minor must be")],
)
def test_a_bad_purchase_is_refused_with_its_line(read, row, message):
    with pytest.raises(InvalidError, match=f"purchases.csv, line 3: .*{message}"):
        read(purchases=f"{PURCHASES}a,tea,1,1\n{row}\n")


def test_rows_without_a_value_are_likes_unless_another_column_may_hold_opinions(read):
    assert read(interests="person_id,bought,category_id\na,2024-05-01,tea\n").records[0].likes == ("tea",)
    with pytest.raises(InvalidError, match="'verdict' may say who dislikes what"):
        read(interests="person_id,category_id,verdict\na,tea,dislike\n")


def test_an_id_that_was_taken_for_a_number_is_the_same_id(read):
    population = read(
        taxonomy="id,name,parent_id\n4,Tea,\n", people="person_id\n17\n", interests=INTERESTS + "17.0,4.0,1\n"
    )
    assert population.records == (Record("17", ("4",)),)
