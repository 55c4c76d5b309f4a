"""A workbook is read as its sheet would be if it were saved as text."""

import re
import sys
import zipfile
from datetime import date

import pytest
from openpyxl import Workbook

from horoball.errors import InvalidError
from horoball_readers.audiences import read_group
from horoball_readers.options import FileOptions
from horoball_readers.tables import read_table
from horoball_readers.taxonomies import read_taxonomy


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
    path = save(Small=[["name"]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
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


def test_a_merged_value_counts_in_each_of_its_rows_and_a_merged_header_is_no_row(save):
    def merge(book):
        for cells in "A1:D1", "A2:A3", "B2:B3", "C2:C3", "D2:D3", "C5:C6", "D5:D6":
            book["Tree"].merge_cells(cells)

    head = [["Our shop"], ["id", "name", "parent_id", "sensitive", "More"], [None] * 4 + ["url"]]
    file = read_taxonomy(save(merge, Tree=[*head, [1, "A"], [2, "B", 1, "yes"], [3, "C"], [4, "D"]]))
    assert file.taxonomy.parents.tolist() == [-1, 0, 0, -1]
    assert file.taxonomy.flagged.tolist() == [False, True, True, False]
    assert "'D5:D6'" in file.notes[0]


def with_cell(path, cell):
    """Put this XML in place of the formula =1 in D2, as a program that saves results would."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub('<c r="D2">.*?</c>', cell, text))
    return path


@pytest.mark.parametrize(
    ("cell", "flagged"),
    [('<c r="D2"><f>1</f><v>1</v></c>', True), ('<c r="D2" t="str"><f>""</f><v></v></c>', False)],
)
def test_a_formula_gives_its_saved_result(save, cell, flagged):
    path = save(Tree=[["id", "name", "parent_id", "sensitive"], [1, "A", None, "=1"]])
    assert read_taxonomy(with_cell(path, cell)).taxonomy.flagged.tolist() == [flagged]


@pytest.mark.parametrize("result", ["", "<v/>", "<v>0</v>"])
def test_a_formula_without_a_result_is_refused_only_where_it_is_needed(save, result):
    path = save(Tree=[["id", "name", "parent_id", "sensitive"], [1, "A", None, "=1"]])
    with_cell(path, f'<c r="D2"><f>1</f>{result}</c>')
    with pytest.raises(InvalidError, match="line 2: the sensitive mark is a formula without its result"):
        read_taxonomy(path)
    notes = []
    assert read_group(path, notes.append) == ("1",)
    assert "without their results: 'D2'" in notes[0]


def test_hidden_rows_are_reported_and_a_filter_that_hides_them_is_refused(save):
    def hide(book):
        book["List"].row_dimensions[3].hidden = True

    def keep_tea(book):
        hide(book)
        book["List"].auto_filter.ref = "A1:A3"
        book["List"].auto_filter.add_filter_column(0, ["Tea"])

    rows = [["name"], ["Tea"], ["Decaf"]]
    notes = []
    assert read_group(save(hide, List=rows), notes.append) == ("Tea", "Decaf")
    assert "hidden rows are read too: '3'" in notes[0]
    with pytest.raises(InvalidError, match="a filter hides some rows"):
        read_group(save(keep_tea, List=rows))


def test_a_number_too_long_for_excel_is_no_id(save):
    with pytest.raises(InvalidError, match="cut short"):
        read_group(save(List=[["id"], [4000123412341234567]]))


def with_part_changed(path, part, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, change(text) if name == part else text)
    return path


@pytest.mark.parametrize("part", ["xl/workbook.xml", "xl/styles.xml", "xl/worksheets/sheet2.xml"])
def test_a_workbook_that_declares_entities_is_refused(save, part):
    path = with_part_changed(save(List=[["Tea"]]), part, lambda text: '<!DOCTYPE a [<!ENTITY b "c">]>' + text)
    with pytest.raises(InvalidError, match="declares XML entities"):
        read_group(path)


def test_strict_open_xml_is_refused_by_name(save):
    def strict(text):
        return text.replace(
            "schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"
        )

    with pytest.raises(InvalidError, match="Strict Open XML"):
        read_group(with_part_changed(save(List=[["Tea"]]), "xl/workbook.xml", strict))


def test_a_line_break_in_a_name_is_a_space(save):
    path = save(Tree=[["id", "name"], [1, "Green_x000D_\ntea"], [2, "Soup_x000D_"]])
    assert read_taxonomy(path).taxonomy.names == ("Green tea", "Soup")


def test_an_option_chooses_the_sheet(save):
    path = save(Old=[["id", "name"], [1, "Tea"]], New=[["id", "name"], [1, "Soup"]])
    with pytest.raises(InvalidError, match="Choose one with --sheet"):
        read_taxonomy(path, FileOptions())
    assert read_taxonomy(path, FileOptions(sheet="New")).taxonomy.names == ("Soup",)
    with pytest.raises(InvalidError, match="no sheet 'Next'"):
        read_taxonomy(path, FileOptions(sheet="Next"))
