"""A workbook is read as its sheet would be if it were saved as text."""

import sys
import zipfile
from datetime import date

import pytest
from openpyxl import Workbook

from horoball.errors import InvalidError
from horoball.readers.audiences import read_group
from horoball.readers.tables import read_table
from horoball.readers.taxonomies import read_taxonomy


@pytest.fixture
def save(tmp_path):
    def save(change=lambda book: None, **sheets):
        book = Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        change(book)
        book.save(tmp_path / "book")
        return tmp_path / "book"

    return save


def test_cells_are_read_as_they_are_shown(save):
    def pad(book):
        book["Stock"]["A4"].number_format = "000"

    path = save(pad, Stock=[["id", "value"], [], [1.0, True], [7, date(2024, 1, 31)], [6002839660079, 0.25]])
    assert list(read_table(path, "id").select("id", "value")) == [
        (3, ["1", "TRUE"]),
        (4, ["007", "2024-01-31"]),
        (5, ["6002839660079", "0.25"]),
    ]


def test_a_list_may_start_in_any_column(save):
    path = save(List=[[None, "Food"], [None, 'Food > 7" pies, hot']])
    assert read_group(path) == ("Food", 'Food > 7" pies, hot')
    assert read_taxonomy(path).taxonomy.names == ("Food", '7" pies, hot')


def test_the_sheet_with_the_columns_is_read_and_the_others_are_named(save):
    def hide(book):
        book["Old"].sheet_state = "hidden"

    rows = [["id", "name", "parent_id"], [1, "Food"], [2, "Soup", 1]]
    file = read_taxonomy(save(hide, About=[["Our shop"]], Old=rows, Tree=rows))
    assert file.taxonomy.path(1) == "Food > Soup"
    assert [note.partition(": skipped ")[2] for note in file.notes] == [
        "hidden sheets: 'Old'.",
        "other sheets: 'About'.",
    ]


def test_two_sheets_that_could_be_meant_are_refused(save):
    with pytest.raises(InvalidError, match="sheets 'In', 'Out' could be meant"):
        read_group(save(In=[["name"], ["Tea"]], Out=[["name"], ["Decaf"]]))


def test_the_limit_holds_for_a_workbook_unzipped_and_as_text(save):
    def stray(book):
        book["Wide"]["XFD1"] = "x"

    with pytest.raises(InvalidError, match="larger than the limit"):
        read_table(save(stray, Wide=[["name"]] * 100), "name", max_bytes=2**20)
    with zipfile.ZipFile(path := save(Small=[["name"]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * 2**20)
    with pytest.raises(InvalidError, match="larger than the limit"):
        read_table(path, "name", max_bytes=2**20)


def test_a_damaged_workbook_or_a_missing_library_gets_advice(save, monkeypatch):
    path = save(List=[["Tea"]])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InvalidError, match=r"damaged.*save as CSV"):
        read_group(path)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InvalidError, match=r"\[workbooks\].*save as CSV"):
        read_group(path)
