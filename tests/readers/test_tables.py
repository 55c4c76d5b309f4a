"""Tables give the same rows however a spreadsheet saved them, or a message that names the cause."""

import os

import pytest

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball_readers.cells import parse_sign
from horoball_readers.tables import read_table, write_table

ROWS = [["1", "Café, bar"], ["2", "Soup"]]


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(path, "item_id", "name", warn=notes.append)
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
@pytest.mark.parametrize("name", ["é", "Café", "€", "Größe", "Þorri", "Œufs", "Açúcar", "Å"])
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
        ("1,Soup\n", "no header with the columns item_id, name"),
        ("Title\nitem_id,label\n", "line 2: the header lacks name"),
        ("item_id,name,Name\n", "line 1: two columns are called 'name'"),
        ("item_id,name\n1,Café, bar\n", "line 2: it has 3 cells and the header has 2"),
        ("item_id,name\n1,Tea\n2;Soup\n", "line 3: '2;Soup' is not a row of 2 cells"),
        ('item_id,name\n1,"Tea\n2,Soup\n', "line 2: a quotation mark"),
        (b"item_id,name\n1,Caf\x81\n", "line 2: this is neither text in a known encoding"),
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
    ("name", "encoding", "shown"), [("Сыр", "cp1251", "Ñûð"), ("茶", "cp932", "\u2019ƒ")]
)
def test_another_code_page_in_too_few_words_to_tell_is_reported_with_what_it_became(
    read, notes, name, encoding, shown
):
    read(f"item_id,name\n1,{name}\n".encode(encoding))
    assert f"read as Windows-1252, it has '{shown}'" in notes[0]


@pytest.mark.parametrize(
    ("names", "encoding", "cause"),
    [
        (
            "Продукты,Напитки,Молочные продукты,Сыр,Кофе,Чай,Хлеб и выпечка",
            "cp1251",
            "it seems to be in the code page Windows-1251, which is not read",
        ),
        (
            "Żywność,Napoje gorące,Nabiał,Świeże owoce,Mięso i wędliny,Słodycze,Środki czystości",
            "cp1250",
            "it seems to be in the code page Windows-1250, which is not read",
        ),
        (
            "食品,饮料,咖啡,乳制品,水果和蔬菜,家用电器,运动用品",
            "gbk",
            "it seems to be in the code page GB18030, which is not read",
        ),
        (
            "飲み物,コーヒー,紅茶,お菓子,乳製品,チーズ,果物と野菜",
            "cp932",
            "line 3: this is neither text in a known encoding nor an .xlsx workbook",
        ),
    ],
)
def test_a_file_in_another_code_page_is_refused(read, names, encoding, cause):
    rows = "".join(f"{number},{name}\n" for number, name in enumerate(names.split(",")))
    with pytest.raises(InvalidError, match=rf"{cause}\. Save it as UTF-8"):
        read(f"item_id,name\n{rows}".encode(encoding))


def test_one_accent_among_many_rows_is_read(read):
    content = "item_id,name\n" + "12345,abc\n" * 250 + "1,Müller\n"
    assert read(content.encode("cp1252"))[-1] == (252, ["1", "Müller"])
