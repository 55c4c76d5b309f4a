"""Whatever a file holds, every reader gives a result or a HoroballError that can be printed."""

import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horoball.errors import HoroballError
from horoball_readers.attributes import read_attributes
from horoball_readers.audiences import read_audiences, read_group
from horoball_readers.taxonomies import read_taxonomy
from horoball_readers.tills import read_till
from horoball_sdk.imports import read_export
from horoball_simulator.populations.population import read_population

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=30)
POPULATION = {
    "taxonomy.csv": b"id,name,parent_id,sensitive\na,A,,\nb,B,a,yes\n",
    "interests.csv": b"person_id,category_id,value\np,a,1\nq,b,-1\n",
    "people.csv": b"person_id,age\np,old\nq,\n",
    "purchases.csv": b"person_id,category_id,day,amount_minor\np,a,1,20\n",
}
DOCUMENTS = [
    (read_taxonomy, {"data": [{"id": "a", "name": "A", "path": ["B", "A"], "parent_ids": ["b"]}]}),
    (read_audiences, {"all_of": [{"any_of": ["a"]}], "none_of": ["b"], "attributes": {"c": {"any_of": [1]}}}),
    (
        read_export,
        {"inferred_topics_v2": [{"name": "A", "timestamp": 9}, {"string_map_data": {"N": {"value": "B"}}}]},
    ),
]
ODD_VALUES = [None, True, -1, 10**400, float("nan"), "", "a", "\ud800", "x" * 600, [], [[]], {}, {"a": None}]
ODD_BYTES = [
    b"",
    b"\n",
    b"\r",
    b'"',
    b"'",
    b",",
    b";",
    b"\t",
    b">",
    b"/",
    b"a",
    b"1",
    b"\0",
    b"\xff",
    b"[",
    b"{",
]


def archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr(zipfile.ZipInfo("your_topics.json"), '{"topics_v2": ["A"]}', zipfile.ZIP_DEFLATED)
    return content.getvalue()


def read_its_folder(path):
    return read_population(path.parent)


SAMPLES = [
    (read_taxonomy, "iab.tsv", b"Unique ID\tParent\tTier 1\tTier 2\t\n1\t1\tA\t\tSCD\n2\t1\tA\tB\t\n"),
    (read_taxonomy, "paths.txt", b"1 - A\n2 - A > B > C\n"),
    (read_taxonomy, "topics.md", b"|ID|Topic|\n|-|-|\n|1|/A/B|\n"),
    (
        read_till,
        "till.csv",
        b"customer,date,qty,price,category\na,31/1/24 9:00,2,1.5,A/B\na,1/2/24,-1,1.5,A/C\n",
    ),
    (read_attributes, "attributes.csv", b"attribute,value,sensitive\nage,old,no\n"),
    (read_audiences, "audiences.jsonl", b'{"none_of": ["a"]}\n[{}]\n'),
    (read_group, "group.csv", b'id\na\n"b, c"\n'),
    (read_export, "mine.csv", b"name,value,time\nA,1,0001-01-01T00:00+01:00\n"),
    (read_export, "download.zip", archive()),
    *((read_its_folder, name, content) for name, content in POPULATION.items()),
]


def survives(reader, path, content):
    path.write_bytes(content)
    try:
        reader(path)
    except HoroballError as error:
        str(error).encode()


def with_one_value_replaced(document):
    yield from ODD_VALUES
    if isinstance(document, dict):
        for key, value in document.items():
            yield from (document | {key: changed} for changed in with_one_value_replaced(value))
    elif isinstance(document, list):
        for value in document:
            yield from ([changed] for changed in with_one_value_replaced(value))


@pytest.mark.parametrize(("reader", "name", "sample"), SAMPLES, ids=[name for _, name, _ in SAMPLES])
def test_a_damaged_file_is_read_or_refused(tmp_path, reader, name, sample):
    for other, content in (POPULATION | {name: sample}).items():
        (tmp_path / other).write_bytes(content)
    reader(tmp_path / name)
    edit = st.tuples(st.integers(0, len(sample)), st.integers(0, 3), st.sampled_from(ODD_BYTES))

    @SEEDED
    @given(st.lists(edit, min_size=1, max_size=4))
    def check(edits):
        content = bytearray(sample)
        for start, length, inserted in edits:
            content[start : start + length] = inserted
        survives(reader, tmp_path / name, content)

    check()


@pytest.mark.parametrize(("reader", "document"), DOCUMENTS)
def test_json_of_any_shape_is_read_or_refused(tmp_path, reader, document):
    for changed in with_one_value_replaced(document):
        survives(reader, tmp_path / "file.json", json.dumps(changed).encode())
