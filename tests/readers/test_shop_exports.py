"""The category exports of common shop systems load with no option, and no category loses a sensitive mark.

The layouts are written from knowledge of those systems, and are not copies of their files.
"""

import json

import pytest

from horoball.errors import InvalidError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import flag
from horoball_readers.options import FileOptions
from horoball_readers.taxonomies import read_taxonomy

EXPORTS = {
    "shopify products": "Handle,Title,Body (HTML),Product Category,Type,Variant SKU,Gift Card\n"
    "d,Drops,,Pharmacy > Night,Drops,N1,false\nd,,,,,N2,\nt,Pot,<p>x</p>,Tea & Cups,Pots,T1,true\n",
    "woocommerce terms": "Term ID,Term Name,Term Slug,Parent ID,Parent Name,Parent Slug,Count\n"
    "16,Pharmacy,pharmacy,0,,,3\n17,Night,night,16,Pharmacy,pharmacy,3\n18,Tea &amp; Cups,tea,0,,,5\n",
    "woocommerce products": "ID,Type,SKU,Name,Is featured?,Categories,Parent\n"
    '4,variable,d,Drops,1,"Tea &amp; Cups, Pharmacy > Night",\n5,variation,d-1,Drops - Red,0,,d\n',
    "magento categories": "entity_id,name,parent_id,custom_use_parent_settings\n"
    "3,Pharmacy,2,No\n4,Pharmacy/Night,3,Yes\n5,Tea & Cups,2,No\n",
    "magento products": "sku,product_type,categories,name,price\n"
    'A,simple,"Tea & Cups,Pharmacy,Pharmacy/Night",Drops,5\n',
    "prestashop": "Category ID;Active (0/1);Name *;Parent category;Root category (0/1);URL rewritten\n"
    "10;1;Pharmacy;Home;0;pharmacy\n11;0;Night;Pharmacy;0;night\n12;1;Tea & Cups;Home;0;tea\n",
    "bigcommerce products": "Item Type,Product Name,Product Type,Product Code/SKU,Category\n"
    "Product,Drops,P,D1,Tea & Cups;Pharmacy/Night\nProduct,Balm,P,B1,Pharmacy\n",
    "shopware 5": "categoryId;parentId;description;cmsheadline;blog;hidefilter\n"
    "5;3;Pharmacy;All here;0;0\n6;5;Night;;0;1\n7;3;Tea & Cups;;1;0\n",
    "shopware 6": "id;parent_id;active;type;name;media_type;media_alt\n"
    "b2;;1;page;Pharmacy;IMAGE;Shelf\nc3;b2;0;folder;Night;;\nd4;;1;page;Tea & Cups;;\n",
    "square items": "Token,Item Name,SKU,Categories,Price,Contains Alcohol\n"
    'A,Drops,,"Pharmacy > Night, Tea & Cups",5.00,Y\nB,Bag,,,0.10,N\n',
    "odoo for import": "id,name,parent_id/id\nx.p,Pharmacy,\nx.n,Night,x.p\nx.t,Tea & Cups,\n",
    "odoo with paths as parents": "External ID,Name,Parent Category\n"
    "x.p,Pharmacy,All\nx.n,Night,All / Pharmacy\nx.t,Tea & Cups,All\n",
    "odoo's one column": "Product Category\nPharmacy\nPharmacy / Night\nTea & Cups\n",
    "lightspeed retail": "Custom SKU,Item,Category,Subcategory 1,Subcategory 2\n"
    "D1,Drops,Pharmacy,Night,\nT1,Pot,Tea & Cups,,\n",
    "lightspeed in two languages": "SKU;EN_Category_1;EN_Category_2;NL_Category_1;NL_Category_2\n"
    "D1;Pharmacy;Night;Apotheek;Nacht\nT1;Tea & Cups;;Thee;\n",
    "prestashop in french": "ID;Actif (0/1);Nom *;Catégorie parente\n"
    "10;1;Pharmacy;Accueil\n11;0;Night;Pharmacy\n12;1;Tea & Cups;Accueil\n",
    "prestashop products": "Product ID;Name;Category;Price (tax excl.)\n"
    "1;Drops;Pharmacy > Night;5\n2;Pot;Tea & Cups;9\n",
    "shopify by type": "Handle,Title,Product Category,Type,Variant SKU,Skin (product.metafields.shopify.skin)\n"
    "d,Drops,,Pharmacy > Night,N1,dry; sensitive\nt,Pot,,Tea & Cups,T1,\n",
    "names in one language": "code;parent;label-en_US\np;;Pharmacy\nn;p;Night\nt;;Tea & Cups\n",
    "double arrows": "Category Name\nPharmacy\nPharmacy>>Night\nTea & Cups\n",
    "slugs as paths": "id,name,path\n1,Pharmacy,c1\n2,Night,c1/late\n3,Tea & Cups,hot\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        """Return whether each path of a file is sensitive."""
        path = tmp_path / "export"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        taxonomy = flag(Schema(read_taxonomy(path, FileOptions(**options)).taxonomy)).taxonomy
        return {taxonomy.path(index): bool(taxonomy.sensitive[index]) for index in range(len(taxonomy))}

    return read


@pytest.mark.parametrize("system", EXPORTS)
def test_each_systems_export_gives_the_same_tree(read, system):
    assert read(EXPORTS[system]) == {"Pharmacy": True, "Pharmacy > Night": True, "Tea & Cups": False}


def test_a_json_list_may_stand_under_any_one_key(read):
    assert read({"custom_collections": [{"id": 1, "title": "Teas"}]}) == {"Teas": False}


@pytest.mark.parametrize("content", ["All\nAll / Oil/Balm\n", "All\nAll/Oil\\/Balm\n"])
def test_a_slash_that_is_escaped_or_unlike_the_others_is_part_of_a_name(read, content):
    assert list(read(content)) == ["All", "All > Oil/Balm"]


def test_a_comma_lists_categories_unless_it_is_escaped_or_an_option_says_otherwise(read):
    assert list(read('SKU,Categories\n1,"Pots\\, pans, Sale"\n')) == ["Pots, pans", "Sale"]
    assert list(read('SKU,Category\n1,"Pots, pans"\n')) == ["Pots, pans"]
    assert list(read('SKU,Categories\n1,"Pots, pans"\n', columns={"level": ("Categories",)})) == [
        "Pots, pans"
    ]


def test_a_name_may_repeat_under_other_parents_without_ids(read):
    tree = read("Name,Parent Category\nPharmacy,\nPets,\nCare,Pharmacy\nCare,Pets\nDrops,Pharmacy / Care\n")
    assert tree["Pharmacy > Care > Drops"]
    assert not tree["Pets > Care"]


def test_a_level_of_unknown_name_is_read_once_an_option_names_it(read):
    assert read("Main,name\nPharmacy,Drops\n", columns={"level": ("Main",)})["Pharmacy > Drops"]


def test_a_description_may_mention_what_is_sensitive(read):
    assert read("name,description\nTea,As sold in a pharmacy\n") == {"Tea": False}


def test_parents_that_have_no_rows_are_a_level(read):
    assert read("Parent category,Category\nPharmacy,Night\nPantry,Pasta\n")["Pharmacy > Night"]


@pytest.mark.parametrize(
    "content",
    [
        "name,sensitive\nBlue,yes\nBlue - Drops,\nTea,\n",
        "path,sensitive\nBlue,yes\nBlue/Drops,\nTea,\nTea > Green,\n",
        "id,path,sensitive\n1,Blue,no\n2,Blue,yes\n3,Blue > Drops,\n4,Tea,\n",
        "id,name,parent_id,path,sensitive\n1,Blue,,Blue,yes\n2,Drops,3,Blue > Drops,\n3,Tea,,Tea,\n",
        "SKU,Category,sensitive\n1,Drops,no\n2,Drops,yes\n3,Tea,no\n",
        [
            {"id": "t", "name": "Tea"},
            {"id": "p", "name": "Pharmacy"},
            {"id": "d", "name": "Drops", "parent_ids": ["t", "p"]},
        ],
    ],
)
def test_a_category_that_may_lie_under_a_sensitive_one_is_sensitive(read, content):
    tree = read(content)
    assert [is_sensitive for path, is_sensitive in tree.items() if path.endswith("Drops")] == [True]
    assert not tree["Tea"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name,level\n1,Pharmacy,1\n2,Drops,2\n", "'level' may say how deep.*--column skip=level"),
        ("id,name\n1,Pharmacy\n2,\N{EM DASH} Drops\n", "line 3: .* is indented"),
        ("id,name\n1,Pharmacy\n2,   Drops\n", "line 3: 'Drops' is indented"),
        ("Pharmacy\n\tDrops\n", "line 2: 'Drops' is indented"),
        ("Department,path\nPharmacy,Night > Drops\n", "'Department' may be a level above the paths"),
        ("id,name,parent\n1,Care,\n2,Care,1\n3,Drops,Care\n", "line 4: .* could be that of line 2 or line 3"),
        ("SKU,Category,Restricted\n1,Drops,yes\n", "'Restricted' may mark what is sensitive"),
        ("SKU,Category\n1,\n", "none of its products has a category"),
        ("SKU,Categories\n1,23;18\n", "none of its products has a category by name"),
        ("Main,name\nPharmacy,Drops\nPantry,Pasta\n", "'Main' may be a level above.*--column level=Main"),
        ("code,name\n1,Pharmacy\n1.1,Drops\n", "'1.1' is numbered as in an outline"),
        ("1 Pharmacy\n1.1 Drops\n", "'1.1' is numbered as in an outline"),
        ("Pharmacy\n* Drops\n", "line 2: .* is indented"),
        ("1, Pharmacy,\n2, Drops, 1\n3, Tea,\n", "several columns"),
        ("code;parent;label-de;label-en\np;;Tee;Tea\n", "--column name=label-de"),
    ],
)
def test_a_file_that_could_misplace_a_category_is_refused(read, content, message):
    with pytest.raises(InvalidError, match=message):
        read(content)
