"""Taxonomies load in their publishers' formats, and each fault in one follows a documented rule."""

import json

import pytest

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.options import NO_OPTIONS, FileOptions
from horoball_readers.taxonomies import read_taxonomy

OWN = "id,name,parent_id\n"
IAB = (
    "Relational ID System\t\t\tTiers\t\t\tExtension\r\nUnique ID\tParent\tName\tTier 1\tTier 2\tTier 3\t\r\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "taxonomy"
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return read_taxonomy(path, FileOptions(**options) if options else NO_OPTIONS)

    return read


def iab(*rows):
    return IAB + "".join(row.replace(",", "\t") + "\r\n" for row in rows)


def paths(file):
    return {category_id: file.taxonomy.path(index) for category_id, index in file.taxonomy.index.items()}


@pytest.mark.parametrize(
    "content",
    [
        OWN + '2,"Tea, iced",1\n1,Drinks,\n',
        IAB + "1\t\tDrinks\tDrinks\t\t\t\r\n2\t1\tTea, iced\tDrinks\tTea, iced\t\t\r\n\r\n",
        "\tUnique ID\tParent ID\tCondensed Name (1st, 2nd, Last Tier)\tTier 1\tTier 2\n"
        "\t1\t\tDrinks\tDrinks\t\n\t2\t1\tDrinks | Tea, iced\tDrinks\tTea, iced\n",
        "# Version: 1\n1 - Drinks\n2 - Drinks > Tea, iced",
        OWN + '1,Drinks,0\n2,"Tea, iced",1\n',
        OWN + '1,Drinks,NULL\n2,"Tea, iced",1.0\n',
        "Code;Bezeichnung;Oberkategorie\n1;Drinks;-1\n2;Tea, iced;Drinks\n",
        'Criterion ID,Category\n"1","/Drinks"\n"2","/Drinks/Tea, iced"\n',
        "id;topic;parent\n1;Drinks;\n2;Tea, iced;1\n",
        "id;path\n1;Drinks\n2;Drinks/Tea, iced\n",
        "id;Level 1;Level 2\n1;Drinks;\n2;Drinks;Tea, iced\n",
        "id;category;sub-category\n1;Drinks;\n2;Drinks;Tea, iced\n",
        "# A shop\n\n1   : Drinks\n2 : Drinks > Tea, iced\n",
        '1,Drinks\n2,"Drinks > Tea, iced"\n',
        "1\tDrinks\n2\tDrinks > Tea, iced\n",
        '1 - Drinks,,\n"2 - Drinks > Tea, iced",,\n',
        [{"id": 1, "name": "Drinks", "children": [{"id": 2, "name": "Tea, iced"}]}],
        [{"id": 1, "name": "Drinks", "parentId": 0}, {"id": 2, "name": "Tea, iced", "parentId": 1}],
        "| ID | Topic |\n| --- | --- |\n| 1 | /Drinks |\n| 2 | /Drinks/Tea, iced |\n",
        {"data": [{"id": "2", "name": "Tea, iced", "parent_ids": ["1"]}, {"id": "1", "name": "Drinks"}]},
        [
            {"id": 2, "name": "Tea, iced", "path": ["Drinks", "Tea, iced"]},
            {"id": 1, "name": "Drinks", "path": ["Drinks"]},
        ],
    ],
)
def test_every_format_gives_the_same_tree(read, content):
    file = read(content)
    assert paths(file) == {"1": "Drinks", "2": "Drinks > Tea, iced"}
    assert all(": skipped " in note or ": took " in note for note in file.notes)


def test_paths_without_ids_are_their_own_ids_and_missing_levels_are_added(read):
    file = read("Drinks > Tea > Green\nDrinks\n")
    assert paths(file) == {path: path for path in ("Drinks", "Drinks > Tea", "Drinks > Tea > Green")}
    assert "line 1" in file.notes[0]


@pytest.mark.parametrize("between", [": ", " - ", "|", " ", "\t"])
def test_ids_of_any_kind_are_told_from_names_by_the_tree_that_they_leave(read, between):
    assert paths(read(f"ho{between}Home\nru{between}Home > Rugs\n")) == {"ho": "Home", "ru": "Home > Rugs"}


def test_a_number_that_starts_a_name_is_no_id(read):
    names = ["2024 Vans", "2024 Vans > 1,5 t", "2025 Vans", "2025 Vans > Red", "2026 Vans"]
    assert list(paths(read("\n".join([*names, "2026 Vans > Red"]))))[:5] == names


def test_an_id_before_a_colon_is_no_part_of_the_name(read):
    file = read("# A shop\n\nshop://c/h     : Home\nshop://c/h-1   : Home > Rugs\n")
    assert paths(file) == {"shop://c/h": "Home", "shop://c/h-1": "Home > Rugs"}
    assert list(paths(read("Style : old\nStyle : old > Rugs\n"))) == ["Style : old", "Style : old > Rugs"]


@pytest.mark.parametrize(
    "content",
    [
        "Category\nA\nA > B\n",
        "path,sensitive\nA,\nA > B,no\n",
        "/A\n/A/B\n",
        "L1,L2\nA,B\n",
        "Department,Category\nA,B\n",
    ],
)
def test_a_header_is_no_category(read, content):
    assert sorted(paths(read(content))) == ["A", "A > B"]


@pytest.mark.parametrize(
    "content",
    [
        "id,name,parent_id,is_sensitive\na,A,,no\nb,B,a,yes\n",
        "id;name;parent_id;Sensibel?\na;A;;FALSCH\nb;B;a;WAHR\n",
        "id,name,parent_id,Special category\na,A,,\nb,B,a,\N{CHECK MARK}\n",
        "id,Tier 1,Tier 2,SCD\na,A,,\nb,A,B,SCD\n",
        "path,sensitive\nA,\nA > B,x\n",
        "path,sensitive\nA,-\nA > B,x\n",
        "path,sensitive\nA,NULL\nA > B,1\n",
        [{"id": "a", "name": "A"}, {"id": "b", "name": "B", "isSensitive": True}],
    ],
)
def test_a_sensitive_mark_is_understood_under_other_names(read, content):
    assert read(content).taxonomy.flagged.tolist() == [False, True]


def test_columns_and_keys_that_are_not_used_are_named(read):
    assert "columns: 'is_leaf', 'url'" in read("id,name,parent_id,is_leaf,url\na,A,,yes,/a\n").notes[0]
    keys, columns = read({"data": [{"id": "a", "name": "A", "size": 7}], "paging": {}}).notes
    assert ("'paging'" in keys, "'size'" in columns) == (True, True)


def test_a_category_that_is_its_own_parent_is_placed_by_its_tiers(read):
    file = read(iab("1,1,Food,Food,,,", "2,2,Soup,Food,Soup,,"))
    assert paths(file) == {"1": "Food", "2": "Food > Soup"}
    assert "line 3: Food (id 1) is its own parent; it goes at the top" in file.notes[-2]
    assert "line 4: Soup (id 2) is its own parent; it goes under Food" in file.notes[-1]


def test_the_parent_id_wins_over_the_tiers_and_the_conflict_is_reported(read):
    file = read(iab("1,,Food,Food,,,", "2,1,Soup,Food,Soup,,", "3,1,Miso,Food,Soup,Miso,"))
    assert paths(file)["3"] == "Food > Miso"
    note = file.notes[-1]
    assert "line 5" in note
    assert "'Food > Soup > Miso'" in note


def test_only_the_files_own_column_flags(read):
    marked = read(iab("1,,Diets,Diets,,,SCD", "2,1,Vegan,Diets,Vegan,,", "3,,Religion,Religion,,,"))
    assert marked.taxonomy.flagged.tolist() == [True, False, False]
    assert marked.taxonomy.sensitive.tolist() == [True, True, False]
    assert read("id,name,parent_id,Sensitive\na,A,,TRUE\nb,B,,no\n").taxonomy.flagged.tolist() == [
        True,
        False,
    ]


def test_the_first_listed_parent_that_the_file_holds_wins(read):
    tops = [{"id": "a", "name": "A", "parent_ids": ["outside"]}, {"id": "b", "name": "B"}]
    file = read([*tops, {"id": "c", "name": "C", "parent_ids": ["outside", "b", "a"]}])
    assert paths(file) == {"a": "A", "b": "B", "c": "B > C"}
    assert len(file.notes) == 2


def test_names_may_repeat_and_a_repeated_row_counts_once(read):
    file = read(OWN + "a,Soup,\nb,Soup,a\nb,Soup,a\n")
    assert paths(file) == {"a": "Soup", "b": "Soup > Soup"}
    assert "line 4: Soup (id b) repeats line 3" in file.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OWN, "lists no categories"),
        (OWN + "a,A,\na,B,\n", r"line 3: id 'a' is already another category \(line 2\)"),
        (OWN + "a,A,b\nb,B,c\nc,C,b\n", "line 3: .* b -> c -> b"),
        (OWN + "a,A,\nb,B,x\n", "line 3: 'b' has the parent 'x', which the file does not list"),
        (OWN + "a,#REF!,\n", "line 2: the name '#REF!' is a spreadsheet's error"),
        (OWN + "a,,\n", "line 2: the name is empty"),
        (OWN + "a,\x1b[2J,\n", "line 2: .* control character"),
        (OWN + "0,A,\n" + "".join(f"{n + 1},A,{n}\n" for n in range(16)), "line 18: .* 16 levels"),
        ("id,name,parent_id,sensitive\na,A,,maybe\n", "line 2: sensitive must be yes, no or empty"),
        ("id,name,above\na,A,\nb,B > C,a\n", "'above' may place the categories"),
        ("id,name,parent_id,restricted\na,A,,no\n", "'restricted' may mark what is sensitive"),
        ("id,name,parent_id,heikel\na,A,,ja\nb,B,,nein\n", "'heikel' may mark what is sensitive"),
        ("id,name,parent_id,\na,A,,x\nb,B,,\n", "'#4' may mark what is sensitive"),
        ("id,name,parent_id,flags\na,A,,Sensitive\n", "'flags' may mark what is sensitive"),
        ([{"id": "a", "name": "A", "targetable": False}], "'targetable' may mark what is sensitive"),
        ("Ware;Heikel\nA > B;ja\nA > C\n", "several columns"),
        ("id,topic,parent_ref\n1,A,\n2,B,1\n", "'parent_ref' may place the categories"),
        ("Nr;Weg\n1;A\n2;A > B\n", "several columns"),
        ([{"id": "a", "name": "A", "meta": {"sensitive": True}}], "'meta' may mark what is sensitive"),
        ([{"id": "a", "name": "A", "items": [{"id": "b", "name": "B"}]}], "'items' may hold categories"),
        ("A,\nA > B,yes\n", "several columns"),
        ("A,no\nA > B,yes\n", "several columns"),
        ("Tier 1,Tier 2\nA,\n,B\n", "line 3: a tier is empty"),
        (OWN + "a,Te\u202ea,\n", r"line 2: .* \(U\+202E\)"),
        ("1 - A\n2 - A > B\nA > C\n", "line 3: 'A > C' is not like the other lines"),
        ('// A note\n[{"id": 1, "name": "A"}]', "line 1: this is not valid JSON"),
        ('{"data": [\n{"id": 1,}]}', "line 2: this is not valid JSON"),
        ([{"id": "a", "name": "A"}, {"id": "b"}], 'entry 2: "name" is missing'),
        ([{"id": "a", "name": "\ud800"}], "entry 1: .* control character"),
    ],
)
def test_what_no_rule_settles_is_refused_with_its_line(read, content, message):
    with pytest.raises(InvalidError, match=message):
        read(content)


def test_reading_stops_at_the_category_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CATEGORIES", 2)
    with pytest.raises(InvalidError, match="line 4: a taxonomy has at most 2"):
        read(OWN + "a,A,\nb,B,\nc,C,\nd,D,\n")


@pytest.mark.parametrize("between", [">", "/", " -> ", " \u203a "])
def test_a_list_of_paths_may_use_another_sign(read, between):
    assert sorted(paths(read(f"A\nA{between}B\n"))) == ["A", "A > B"]


def test_ids_and_names_alone_are_a_flat_taxonomy(read):
    assert paths(read("id,name\n1,Tea\n2,#SALE!\n")) == {"1": "Tea", "2": "#SALE!"}


@pytest.mark.parametrize(
    "cells",
    [
        ("", "*", ""),
        ("", "arka", "arka"),
        ("NULL", "S", "NULL"),
        ("○", "●", "○"),
        ("new", "", "Sensitive: ask"),
    ],
)
def test_a_column_that_singles_out_rows_is_refused_whatever_its_name(read, cells):
    with pytest.raises(InvalidError, match="'huom' may mark what is sensitive"):
        read("id,name,parent_id,huom\n1,A,,{}\n2,B,,{}\n3,C,,{}\n".format(*cells))
    with pytest.raises(InvalidError, match="'huom' may mark what is sensitive"):
        read([{"id": at, "name": "A"} | ({"huom": cell} if cell else {}) for at, cell in enumerate(cells)])


@pytest.mark.parametrize(
    "cells",
    [("dry", "cold"), ("EU", "EU"), ("", "2024-01-31"), ("", "Creams for sensitive skin"), ("NULL", "")],
)
def test_a_column_that_only_describes_rows_is_reported(read, cells):
    [note] = read("id,name,parent_id,huom\n1,A,,{}\n2,B,,{}\n".format(*cells)).notes
    assert "skipped columns: 'huom'" in note


TWO_IDS = "Ref no,Code,Key,Parent,Title,sensitive\nr,8,7,,Clinic,yes\ns,7,8,,Larder,\nt,9,9,7,Drops,\n"


def test_the_id_is_the_column_that_the_parents_refer_to(read):
    file = read("Code,Key,Parent,Title\nH,40,,Home\n7100,41,40,Rugs\n")
    assert paths(file) == {"40": "Home", "41": "Home > Rugs"}
    assert "took the column 'Key' as the id" in file.notes[0]
    assert paths(read("Ref,Parent,Title\nh,,Home\nr,h,Rugs\n")) == {"h": "Home", "r": "Home > Rugs"}


def test_two_columns_that_the_parents_could_refer_to_are_refused_until_one_is_chosen(read):
    with pytest.raises(InvalidError, match=r"'Code' or 'Key'\. Choose one, as in --column id=Code"):
        read(TWO_IDS, columns={})
    with pytest.raises(InvalidError, match=r"'Code' or 'Key'\. Keep only one"):
        read(TWO_IDS)
    file = read(TWO_IDS, columns={"id": ("Key",)})
    assert paths(file)["9"] == "Clinic > Drops"
    assert file.taxonomy.sensitive.tolist() == [True, False, True]


def test_a_column_that_fits_only_with_an_unlisted_root_is_as_likely_as_one_that_fits_whole(read):
    with pytest.raises(InvalidError, match="could be the column"):
        read("Code,Key,Parent,Title\n5,2,1,A\n6,3,2,B\n1,4,2,C\n")


def test_horoballs_own_columns_need_no_option_whatever_stands_beside_them(read):
    assert paths(read("id,code,name,parent_id\n1,2,A,\n2,1,B,\n3,3,C,1\n"))["3"] == "A > C"


def test_the_code_of_a_level_is_no_id(read):
    file = read("category code,category,subcategory\n4,Bath,Soap\n4,Bath,Towels\n")
    assert sorted(paths(file)) == ["Bath", "Bath > Soap", "Bath > Towels"]


@pytest.mark.parametrize("sign", [">", " > ", "/", " / ", "|"])
def test_a_shops_paths_need_no_ids_and_no_row_for_their_root(read, sign):
    rows = [["All", "Bath"], ["All", "Bath", "Soap"], ["All", "Toys"]]
    file = read("site;path;name;live\n" + "".join(f"uk;{sign.join(row)};{row[-1]};1\n" for row in rows))
    assert sorted(paths(file)) == ["All", "All > Bath", "All > Bath > Soap", "All > Toys"]


def test_a_path_may_end_above_the_name_or_be_made_of_ids(read):
    assert (
        paths(read("id,name,path\n1,Drops,Home > Clinic\n2,Rugs,Home > Floor\n"))["1"]
        == "Home > Clinic > Drops"
    )
    assert paths(read("id,name,path\n1,Home,1\n2,Rugs,1/2\n")) == {"1": "Home", "2": "Home > Rugs"}


def test_a_slash_in_a_few_names_parts_nothing_and_an_option_overrules_the_rule(read):
    file = read("name\nBeers/Ales\nCookies/Cones\nSoup\n")
    assert len(file.taxonomy) == 3
    assert "took 'Beers/Ales' to be one name" in file.notes[0]
    assert len(read("Beers/Ales\nBeers/Lagers\n", path_separator=">").taxonomy) == 2
    assert "A > B" in paths(read("path,url\nA~B,/b\n", path_separator="~"))
    with pytest.raises(InvalidError, match=r"parted by '/' or '\|'.*--path-separator"):
        read("id,path\n1,A|B/C\n2,A|B/D\n", columns={})


@pytest.mark.parametrize("root", ["Start", "2"])
def test_the_one_parent_that_is_not_listed_is_the_root(read, root):
    file = read(f"ID;Name *;Parent category\n5;Bath;{root}\n6;Toys;{root}\n7;Soap;Bath\n")
    assert paths(file) == {"5": "Bath", "6": "Toys", "7": "Bath > Soap"}
    assert f"took the parent '{root}', which the file does not list, for the root" in file.notes[-1]


def test_an_unlisted_root_with_a_sensitive_name_stays_above_its_categories(read):
    assert paths(read("id,name,parent\n5,Drops,Pharmacy\n"))["5"] == "Pharmacy > Drops"


@pytest.mark.parametrize(
    "content",
    [
        "Bath\nToys\n",
        "Name\nBath\nToys\n",
        "Category,Products\nBath,12\nToys,40\n",
        "uuid,title,position,shop,In stock\nx,Bath,0,1,1\ny,Toys,1,1,0\n",
    ],
)
def test_a_flat_list_of_names_loads_with_a_note(read, content):
    file = read(content)
    assert file.taxonomy.names == ("Bath", "Toys")
    assert "flat list" in file.notes[-1]


def test_a_column_that_may_be_a_mark_can_be_named_as_one_or_skipped(read):
    content = "id,name,heikel\n1,A,ja\n2,B,nein\n"
    with pytest.raises(InvalidError, match="--column sensitive=heikel or --column skip=heikel"):
        read(content, columns={})
    assert read(content, columns={"sensitive": ("heikel",)}).taxonomy.flagged.tolist() == [True, False]
    assert not read(content, columns={"skip": ("heikel",)}).taxonomy.flagged.any()


def test_options_name_columns_in_any_language(read):
    assert "A > B" in paths(read("Ylä,Ala\nA,B\n", columns={"level": ("Ylä", "Ala")}))
    stated = {"id": ("Tunnus",), "name": ("Nimi",), "parent_id": ("Ylä",)}
    assert paths(read("Tunnus,Nimi,Ylä\n1,A,\n2,B,1\n", columns=stated))["2"] == "A > B"


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"colour": ("name",)}, "no role 'colour'"), ({"id": ("sku",)}, "no column 'sku'")],
)
def test_an_option_that_cannot_be_followed_is_refused(read, columns, message):
    with pytest.raises(InvalidError, match=message):
        read(OWN + "1,A,\n", columns=columns)


def test_many_repairs_of_one_kind_get_a_count_and_ten_examples(read):
    notes = read(OWN + "a,A,\n" * 500).notes
    assert len(notes) == 11
    assert "it has 499 repeated rows" in notes[-1]
