"""Tables give the same rows however a spreadsheet saved them, or a message that names the cause."""

import os

import pytest

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball_readers.cells import parse_sign
from horoball_readers.options import FileOptions
from horoball_readers.tables import read_table, write_table

ROWS = [["1", "Café, bar"], ["2", "Soup"]]


@pytest.fixture
def read(tmp_path, notes):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(path, "item_id", "name", warn=notes.append, options=FileOptions(**options))
        return [(line, list(cells)) for line, cells in table.select("item_id", "name")]

    return read


@pytest.mark.parametrize(
    "text",
    [
        'item_id,name\n1,"Café, bar"\n2,Soup',
        "\ufeffitem_id;name\r\n1;Café, bar\r\n2;Soup\r\n",
        "Item ID\tNAME\r1\tCafé, bar\r2\tSoup\r",
        "sep=;\nStock, by item;;\n;;\nitem_id;name;\n1;Café, bar;\n;;\n\n2;Soup;\n",
        'note, name, item_id\nx, "Café, bar", 1 \n, Soup , 2\n',
        'item_id,name,note\n1,"Café, bar"\nitem_id,name,note\n2,Soup,,,\n',
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, text):
    assert [cells for _, cells in read(text)] == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Café", "€", "Größe", "£3.50", "Œufs", "Açúcar", "Å"])
def test_excels_encodings_are_read_however_short_the_file(read, notes, encoding, name):
    assert read(f"item_id\tname\r\n1\t{name}\r\n".encode(encoding)) == [(2, ["1", name])]
    assert ["Windows-1252" in note for note in notes] == ([True] if encoding == "cp1252" else [])


@pytest.mark.parametrize("name", ["Ã©", "抹茶", "<meta charset=windows-1252>é", "+AGE-", "~{a~}"])
def test_valid_utf_8_is_never_taken_for_another_encoding(read, name):
    assert read(f"item_id,name\n1,{name}") == [(2, ["1", name])]


def test_whatever_is_not_used_is_named(read, notes, tmp_path):
    read("Stock list\n\nitem_id,name,price,,\n1,Tea,2,x,\n\ufeffitem_id,name,price,,\n")
    assert [note.removeprefix(f"{tmp_path / 'table.csv'}: skipped ") for note in notes] == [
        "the title above the header: 'Stock list'.",
        "columns: 'price', '#4'.",
        "repeats of the header: 'line 5'.",
    ]


def test_lines_are_counted_as_an_editor_shows_them(read):
    assert [line for line, _ in read('Title\n\nitem_id,name\n1,"two\nlines"\n\n2,Soup\n')] == [4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("```csv\nitem_id,name\n```\n", "line 1: it starts with a code fence"),
        ("1,Soup\n", "no header with the columns item_id, name"),
        ("Title\nitem_id,label\n", "line 2: the header lacks name"),
        ("item_id,name,Name\n", "line 1: two columns are called 'name'"),
        ("item_id,name\n1,Café, bar\n", "line 2: it has 3 cells and the header has 2"),
        ("item_id,name\n1,Tea\n2;Soup\n", "line 3: '2;Soup' is not a row of 2 cells"),
        ('item_id,name\n1,"Tea\n2,Soup\n', "line 2: a quotation mark"),
        (b"item_id,name\n1,\x81\n", "line 2: this is neither text in a known encoding"),
        ("item_id,name\n".encode("utf-16-le"), "line 1: this is neither text"),
        ("1,Tea\nitem_id,name\n2,Tea\n", "line 1: '1,Tea' is like the rows"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(InvalidError, match=f"table.csv.*{message}"):
        read(content)


def test_a_file_over_the_limit_is_refused_by_its_size(tmp_path):
    path = tmp_path / "huge.csv"
    path.touch()
    os.truncate(path, limits.MAX_TABLE_BYTES + 1)
    with pytest.raises(InvalidError, match="limit of 256 MiB"):
        read_table(path, "name")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(NotFoundError):
        read_table(tmp_path / "absent.csv", "name")
    with pytest.raises(InvalidError, match="cannot be read"):
        read_table(tmp_path, "name")


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    names = ["=1+1", "@home", "-5", "+44", "'=quoted", "'tis"]
    write_table(tmp_path / "t.csv", ["name", "value"], [(name, -1) for name in names])
    lines = (tmp_path / "t.csv").read_text().splitlines()[1:]
    assert all(line.startswith("'") and line.endswith(",-1") for line in lines)
    assert [cells[0] for _, cells in read_table(tmp_path / "t.csv", "name").select("name")] == names


def test_only_one_and_minus_one_are_signs():
    assert {parse_sign(cell) for cell in ("1", "+1", "1.0", "1,00", "1E+00")} == {1}
    assert {parse_sign(cell) for cell in ("-1", "\N{MINUS SIGN}1", "-1.0")} == {-1}
    assert {parse_sign(cell) for cell in ("", "0", "10", "1.5", "1e1", "nan")} == {None}


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Сыр", "cp1251"),
        ("Ψωμί", "cp1253"),
        ("Żur", "cp1250"),
        ("Café Pečivo Koření", "cp1250"),
        ("Bal\u0131k Şeker Yoğurt", "cp1254"),
        ("飲料 お菓子", "cp932"),
        ("Käse Gemüse Getränke", "mac-roman"),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(read, notes, names, encoding):
    content = ("item_id,name\n" + "".join(f"1,{name}\n" for name in names.split())).encode(encoding)
    with pytest.raises(InvalidError, match=f"in {encoding} and .* in cp1252.*--encoding {encoding}"):
        read(content)
    with pytest.raises(InvalidError, match=r'Save it as UTF-8 \(in a spreadsheet, "CSV UTF-8"\)\.$'):
        read(content, are_offered=False)
    assert [name for _, (_, name) in read(content, encoding=encoding)] == names.split()
    assert not notes


def test_windows_1252_is_reported_with_a_word_for_each_of_its_characters(read, notes):
    read("item_id,name\n1,Süße Äpfel\n2,Gemüse\n3,Käse frisch\n£4,Tea\n".encode("cp1252"))
    assert "read as Windows-1252, it has 'Süße', 'Äpfel', 'Käse', '£4'." in notes[0]


def test_prices_in_pounds_do_not_make_a_file_polish(read):
    content = (
        "item_id,name\n" + "".join(f"£{pounds}.50,Tea\n" for pounds in range(200)) + "£1,Crème fraîche\n"
    )
    assert read(content.encode("cp1252"))[-1][1] == ["£1", "Crème fraîche"]


def test_a_byte_that_the_encoding_lacks_is_refused_however_late_it_comes(read):
    content = ("item_id,name\n" + "1,Café\n" * 2_000).encode() + "2,Café\n".encode("cp1252")
    with pytest.raises(InvalidError, match="line 2002: this is neither text"):
        read(content)


def test_options_name_the_separator_and_the_columns(read):
    rows = read(
        "name^Ware^Nr\nx^Tea, iced^1\n", separator="^", columns={"name": ("Ware",), "item_id": ("nr",)}
    )
    assert rows == [(2, ["1", "Tea, iced"])]


def test_a_cell_that_keeps_its_zeros_by_a_formula_is_its_text(read):
    assert read('item_id,name\n="007",Tea\n"=""008""",Soup\n') == [(2, ["007", "Tea"]), (3, ["008", "Soup"])]


def test_one_accent_among_many_rows_is_read(read):
    content = "item_id,name\n" + "12345,abc\n" * 250 + "1,Müller\n"
    assert read(content.encode("cp1252"))[-1] == (252, ["1", "Müller"])
