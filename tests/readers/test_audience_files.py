"""Audiences, OR-groups and attribute vocabularies, read from files."""

import json

import pytest

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.audience import Audience
from horoball.schema import Attribute
from horoball_readers.attributes import read_attributes
from horoball_readers.audiences import read_audiences, read_group

STATED = {"all_of": [{"any_of": ["a", 7]}], "none_of": ["b"], "attributes": {"age": {"any_of": ["65+"]}}}
AUDIENCE = Audience((("a", "7"),), ("b",), {"age": ("65+",)})


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "file").write_bytes(text.encode())
        return tmp_path / "file"

    return file


def test_audiences_come_as_lines_a_list_or_one_object(file):
    line = json.dumps(STATED)
    assert read_audiences(file(f"\ufeff{line}\r\n\r\n{{}}\r\n")) == [AUDIENCE, Audience()]
    assert read_audiences(file(json.dumps([STATED, STATED], indent=2))) == [AUDIENCE, AUDIENCE]
    assert read_audiences(file(json.dumps(STATED, indent=2))) == [AUDIENCE]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no audience"),
        ('{}\n\n{"not_of": ["a"]}', "line 3: an audience has the unknown key 'not_of'"),
        ('{}\n{"none_of": ["a"], "none_of": []}', "line 2: the key 'none_of' is given twice"),
        ('[{}, {"all_of": [["a"]]}]', r"entry 2: all_of\[0\] must be an object with any_of"),
        ('{"none_of": "abc"}', "line 1: none_of must be a list"),
        ('{"none_of": [1.5]}', "line 1: none_of must be a list of text"),
        ('{"attributes": {"age": {}}}', "attributes.age.any_of must be a list"),
        ('{}\n{"none_of": [}', "line 2: this is not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_misshapen_audience_is_refused_with_its_place(file, text, message):
    with pytest.raises(InvalidError, match=message):
        read_audiences(file(text))


@pytest.mark.parametrize(
    "text",
    [
        "12\nFood > Bars, clubs\n12\n",
        'sep=,\n12,,\r\n"Food > Bars, clubs",,\r\n',
        "My list\ncategory\n12\nFood > Bars, clubs\n",
        "Categories\n\nid\n12\nFood > Bars, clubs\n",
        "# Spring\n12\nFood > Bars, clubs\n",
        "Category\n12\nFood > Bars, clubs\n",
        "Spring list\n\nid;Category ID;note\n1;12;x\n2;Food > Bars, clubs;\n",
    ],
)
def test_a_group_is_read_with_or_without_a_header(file, text):
    assert read_group(file(text)) == ("12", "Food > Bars, clubs")


def test_a_group_that_is_empty_unlabelled_or_too_long_is_refused(file):
    with pytest.raises(InvalidError, match="lists no categories"):
        read_group(file("category\n"))
    with pytest.raises(InvalidError, match="needs a header"):
        read_group(file("12\tSoup\n13\tTea\n"))
    with pytest.raises(InvalidError, match="line 2001: a group has at most 2,000"):
        read_group(file("\n".join(map(str, range(limits.MAX_GROUP_CATEGORIES + 1)))))


def test_members_above_a_word_like_a_header_are_kept(file):
    assert read_group(file("Coffee\nTea\nName\nRugs\n")) == ("Coffee", "Tea", "Name", "Rugs")


def test_a_column_that_leaves_rows_out_or_may_be_a_sensitive_mark_is_refused(file):
    with pytest.raises(InvalidError, match="'exclude' may say which rows count"):
        read_group(file("category,exclude\nTea,\nDecaf,yes\n"))
    with pytest.raises(InvalidError, match="'GDPR' may mark what is sensitive"):
        read_attributes(file("attribute,value,GDPR\ndiet,vegan,Art. 9\n"))


def test_attributes_keep_their_order_and_first_spelling(file):
    text = "Attribute;Value;Sensitive\nage;Young;\ndiet;vegan;\nAGE;Old;no\nage;young;\ndiet;other;yes\n"
    assert read_attributes(file(text)) == (
        Attribute("age", ("Young", "Old")),
        Attribute("diet", ("vegan", "other"), sensitive=True),
    )


def test_a_stray_full_stop_that_makes_a_second_attribute_is_pointed_out(file):
    notes = []
    assert len(read_attributes(file("attribute,value\nage.,young\nage,old\n"), notes.append)) == 2
    assert ["'age.' and 'age' count as two" in note for note in notes] == [True]


def test_an_attribute_with_too_many_values_is_refused(file):
    with pytest.raises(InvalidError, match="line 258: 'zip' has more than 256"):
        read_attributes(file("attribute,value\n" + "".join(f"zip,{n}\n" for n in range(300))))
