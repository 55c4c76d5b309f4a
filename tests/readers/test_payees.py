"""No header is taken for a payee, and no other column for theirs."""

import pytest

from horoball.errors import InvalidError
from horoball_readers.payees import read_payees


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "payees.csv").write_text(text)
        return read_payees(tmp_path / "payees.csv")

    return read


@pytest.mark.parametrize(
    "text",
    ["m-7\nm-8\n", "Payee\nm-7\nm-8", "Left in May\npayee\nm-7\nm-8\n", "town;Payee ID\nUlm;m-7\nRom;m-8\n"],
)
def test_payees_come_with_or_without_a_header(read, text):
    assert read(text) == ["m-7", "m-8"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("member,town\nm-7,Ulm\n", r"several columns \('member', 'town'\)"),
        ("member\ttown\nm-7\tUlm\n", r"several columns \('member', 'town'\)"),
        ("m-7; Ulm\n", "several columns"),
        ("payee\nm-7,Ulm\n", "several columns"),
        ("member,role\nm-7,payee\nm-8,payee\n", "line 1: .* above the header"),
        ("customer_id\nada\n", "line 1: 'customer_id' looks like a header"),
        ("Asiakas\nm-7\n", "line 1: 'Asiakas' looks like a header"),
        ("m-7\npayee\nm-8\n", "line 2: 'payee' is a header"),
        ("payee,leaves\nm-7,yes\nm-8,no\n", "'leaves' may say which rows count"),
        ("payee,owed\nm-7,5\nTotal,5\n", "line 3: 'Total' is a header or a total"),
        ("payee\n4.00012E+15\n", "line 2: .* a number that it cut short"),
        ("payee\n-----\nm-7\n", "line 2: '-----' is no payee"),
        ("payee\nm-7\nNULL\n", "line 3: 'NULL' is no payee"),
        ("payee,gone\nm-7,x\nm-8,\n", "'gone' may say which rows count"),
        ("payee,town\n,Ulm\n", "line 2: the payee is empty"),
    ],
)
def test_what_could_name_the_wrong_people_is_refused(read, text, message):
    with pytest.raises(InvalidError, match=message):
        read(text)


def test_a_quoted_line_is_one_payee_and_a_repeat_is_pointed_out(read, caplog):
    assert read('"Shop, Ulm"\n"Shop, Ulm"\n') == ["Shop, Ulm"] * 2
    assert "more than once: 'Shop, Ulm'" in caplog.text
