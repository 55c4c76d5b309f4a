"""A till's export gives the same purchases however it was saved, or a refusal that names the option."""

from datetime import datetime, timedelta

import pytest
from openpyxl import Workbook

from horoball.errors import InvalidError
from horoball_readers.options import FileOptions
from horoball_readers.tills import read_till
from horoball_readers.tills.numbers import parse_number

HEADER = "customer,date,amount,category\n"
SOLD = [
    ("007", "2024-01-31", "Drinks > Tea", 123_450),
    ("007", "2024-02-01", "Drinks > Café", 300),
    ("7", "2024-02-01", "Drinks > Tea", 250),
]


@pytest.fixture
def read(tmp_path, notes):
    def read(content, **options):
        path = tmp_path / "till"
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        export = read_till(path, notes.append, FileOptions(**options))
        sales = export.purchases
        return sorted(
            (
                export.customer_ids[customer],
                str(export.first_date + timedelta(int(day))),
                export.taxonomy.path(category),
                int(amount),
            )
            for customer, day, category, amount in zip(
                sales.customers, sales.days, sales.categories, sales.amounts_minor, strict=True
            )
        )

    return read


@pytest.mark.parametrize(
    "content",
    [
        HEADER
        + "007,2024-01-31,1234.5,Drinks > Tea\n007,2024-02-01,3,Drinks > Café\n7,2024-02-01,2.50,drinks>TEA\n",
        (
            "Umsätze nach Kunde;;;;;\n\nBon;Datum;Kunden-Nr.;Abteilung;Warengruppe;Betrag in €\n"
            "1;31.01.24 18:05;007;Drinks;Tea;1.234,50 €\n2;01.02.24 09:00;007;Drinks;Café;3,-\n"
            "3;01.02.24 09:10;7;Drinks;Tea;2,50 €\n;;Summe;;;1.240,00 €\nSeite 1 von 1\n"
        ).encode("cp1252"),
        "Date\tTime\tCategory\tItem\tQty\tGross Sales\tNet Sales\tCustomer ID\tCustomer Name\n"
        "1/31/2024\t9:00\tDrinks/Tea\tPot\t1\t$1,300.00\t$1,234.50\t007\tA\n"
        "2/1/2024\t9:00\tDrinks/Café\tCup\t2\t$3.00\t$3.00\t007\tA\n"
        "2/1/2024\t9:00\tDrinks/Café\tCup\t2\t$3.00\t$3.00\t\t\n"
        "2/1/2024\t9:30\tDrinks/Tea\tCup\t1\t$2.50\t$2.50\t7\tB\n",
        "InvoiceDate,Quantity,UnitPrice,CustomerID,Level 2,Level 1\n31 Jan 2024 11:59 PM,3,411.5,007,Tea,Drinks\n"
        '"Feb 1, 2024",2,1.5,007,Café,Drinks\n2024-02-01T00:10:00+09:00,0.5,5,7.0,Tea,Drinks\n',
        "Member no|Order date|amount_minor|Category path\n007|45322|123450|/Drinks/Tea\n"
        "007|1706778000|300|/Drinks/Café\n7|20240201|250|/Drinks/Tea\nGuest|20240201|250|/Drinks/Tea\n",
    ],
)
def test_every_way_of_saving_gives_the_same_purchases(read, content):
    assert read(content) == SOLD


def test_a_workbook_gives_them_too(read):
    book = Workbook()
    book.active.append(["Sales by line"])
    book.active.append(["Customer", "Date", "Total (GBP)", "Category"])
    for customer, day, category, amount in SOLD:
        book.active.append([int(customer), datetime.fromisoformat(f"{day} 10:30"), amount / 100, category])
    book.active["A3"].number_format = book.active["A4"].number_format = "000"
    assert read(book) == SOLD


def test_all_that_was_assumed_or_skipped_is_said(read, notes):
    read(
        'Till,Customer,Date,Qty,Price,Category\n1,a,13/01/2024,2,"1,50",Tea\n1,,13/01/2024,1,1,Tea\n'
        '1,a,14/01/2024,-1,"1,50",Tea\n1,a,14/01/2024,1,1,\n,Total,,,5,\n'
    )
    assert [note.partition(": ")[2] for note in notes] == [
        "skipped columns: 'Till'.",
        "took 'Customer' as the customer, 'Date' as the date, 'Qty' times 'Price' as the amount and 'Category' as the "
        "category. To overrule that, give --column ROLE=NAME.",
        "skipped lines of totals (1 of them, from line 6).",
        "skipped lines without a customer (1 of them, from line 3).",
        "skipped lines without a category (1 of them, from line 5).",
        "read a decimal comma, so '1,50' is 1.50.",
        "read dates with the day first, so '13/01/2024' is 2024-01-13.",
        "took negative lines as refunds (1 of them, and 0 matched no purchase).",
    ]


def test_an_orders_total_on_its_first_line_is_not_the_amount_and_a_voided_order_is_no_sale(read, notes):
    sold = read(
        "Name,Email,Financial Status,Paid at,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price\n"
        "#1,A@example.com,paid,2024-03-02,12.00,2024-03-01 23:10:00 -0500,2,Cup 1/2 l,3.00\n"
        "#1,a@example.com,,,,2024-03-01 23:10:00 -0500,1,Pot,4.00\n#1,,,,,,1,Lid,1.00\n"
        "#2,b@example.com,voided,,7.00,2024-03-02 08:00:00 -0500,1,Pot,4.00\n"
        "#2,b@example.com,,,,2024-03-02 08:00:00 -0500,1,Cup 1/2 l,3.00\n"
    )
    assert any("continue the receipt above (1 of them)" in note for note in notes)
    assert sold == [
        ("a@example.com", "2024-03-01", name, amount)
        for name, amount in [("Cup 1/2 l", 600), ("Lid", 100), ("Pot", 400)]
    ]


@pytest.mark.parametrize(
    "content",
    [
        # Magento and WooCommerce list every category of a product.
        "created_at,customer_id,grand_total,product_type,qty_ordered,price,row_total,categories\n"
        '2024-03-01,5,20,simple,2,4.5,9,"Drinks,Drinks/Tea"\n2024-03-01,5,20,simple,1,7,7,"Drinks/Tea,Pharmacy"\n',
        "order_date,status,customer_id,item_total,Categories\n"
        '2024-03-01,wc-completed,5,9,"Sale, Drinks > Tea"\n2024-03-01,wc-completed,5,7,Pharmacy\n'
        "2024-03-02,wc-cancelled,5,7,Pharmacy\n",
        # PrestaShop, BigCommerce and Odoo have the order's total beside each line's.
        "id_customer;date_add;total_paid;total_price_tax_incl;category\n"
        "5;2024-03-01;20;9.000000;Drinks > Tea\n5;2024-03-01;20;7.000000;Pharmacy\n",
        "Customer ID,Order Date,Subtotal (inc tax),Subtotal (ex tax),Product Total Price,Category\n"
        "5,2024-03-01,16,16,9,Drinks > Tea\n5,2024-03-01,16,16,7,Pharmacy\n",
        "Order Date,Customer,Total,Order Lines/Product/Product Category,Order Lines/Subtotal\n"
        "2024-03-01,5,16,Drinks > Tea,9\n,,,Pharmacy,7\n",
        "Date,Customer,Category,Qty,Unit price,Total\n"
        "2024-03-01,5,Drinks > Tea,2,4.50,16\n2024-03-01,5,Pharmacy,1,7,16\n",
        # A refund need not be negative, and a cancelled sale is none even in a file with refunds.
        "Date,Receipt type,Customer,Parent category,Category,Amount,Status\n"
        "2024-03-01,Sale,5,Drinks,Tea,12,\n2024-03-01,Sale,5,Pharmacy,,7,\n"
        "2024-03-02,Refund,5,Drinks,Tea,3,\n2024-03-03,Sale,5,Drinks,Tea,3,Cancelled\n",
    ],
)
def test_each_shop_systems_orders_give_the_same_purchases(read, content):
    assert read(content) == [("5", "2024-03-01", "Drinks > Tea", 900), ("5", "2024-03-01", "Pharmacy", 700)]


def test_a_receipts_total_is_refused_where_no_line_has_an_amount_of_its_own(read):
    content = "customer,date,Total,category\na,2024-03-01,16,Tea\na,2024-03-01,16,Cups\n"
    with pytest.raises(InvalidError, match=r"may be the receipt's total.*--column amount=NAME"):
        read(content)
    assert len(read(content, columns={"amount": ("Total",)})) == 2


def test_a_line_without_its_department_is_not_taken_out_of_a_sensitive_one(read):
    sold = read(
        "customer,date,amount,department,category\na,2024-03-01,1,Pharmacy,Drops\nb,2024-03-01,1,,Drops\n"
    )
    assert [path for _, _, path, _ in sold] == ["Pharmacy > Drops"] * 2


def test_a_sensitive_mark_is_understood_or_refused(read, tmp_path):
    lines = "\na,2024-03-01,1,Tea,no\na,2024-03-01,2,Drops,no\nb,2024-03-01,2,Drops,yes\n"
    (tmp_path / "marked").write_text("customer,date,amount,category,sensitive" + lines)
    assert read_till(tmp_path / "marked").taxonomy.flagged.tolist() == [False, True]
    with pytest.raises(InvalidError, match="--column 'sensitive=Sensitive item'"):
        read("customer,date,amount,category,Sensitive item" + lines)


@pytest.mark.parametrize(
    "marked", ["guest,2024-03-01,2,Drops,yes", "b,2024-03-01,,Drops,yes", "b,,2,drops,yes"]
)
def test_a_line_that_is_skipped_still_marks_its_category(tmp_path, marked):
    lines = f"a,2024-03-01,1,Tea,\na,2024-03-01,2,Drops,\n{marked}\nb,2024-03-01,2,,yes\n"
    (tmp_path / "till").write_text("customer,date,amount,category,sensitive\n" + lines)
    assert read_till(tmp_path / "till").taxonomy.flagged.tolist() == [False, True]


@pytest.mark.parametrize(
    ("columns", "marked", "unmarked"),
    [
        ("department,category", "Care,Drops", ",Drops"),
        ("department,category", "Care,Drops", ",DROPS"),
        ("categories", "Drops", '"Sale > Winter, Drops"'),
        ("categories", "Care", '"Sale > Winter, Care > Drops"'),
    ],
)
def test_a_line_that_may_be_in_a_marked_category_counts_there(tmp_path, columns, marked, unmarked):
    lines = f"a,2024-03-01,1,yes,{marked}\nb,2024-03-01,2,,{unmarked}\n"
    (tmp_path / "till").write_text(f"customer,date,amount,sensitive,{columns}\n{lines}")
    export = read_till(tmp_path / "till")
    assert export.taxonomy.sensitive[export.purchases.categories].tolist() == [True, True]


@pytest.mark.parametrize("status", ["Refunded", "Cancelled"])
def test_an_undone_sale_is_none_whatever_other_lines_are_negative(read, status):
    lines = [
        f"a,2024-01-01,5,Tea,{status}",
        "b,2024-01-01,4,Tea,Paid",
        f"b,2024-01-02,3,Tea,{status}",
        f"b,2024-01-03,-3,Tea,{status}",
        f"b,2024-01-04,9,Tea,{status}",
    ]
    assert read("customer,date,amount,category,status\n" + "\n".join(lines)) == [
        ("b", "2024-01-01", "Tea", 400)
    ]


def test_a_refund_comes_off_the_latest_earlier_purchases_in_its_category(read):
    lines = ["a,2024-01-01,5,Tea", "a,2024-01-02,2,Tea", "a,2024-01-02,1,Tea", "a,2024-01-03,(4.00),Tea"]
    lines += ["a,2024-01-04,9,Tea", "a,2024-01-01,-9,Soup", "b,2024-01-01,0,Tea", "b,2024-01-05,3-,Tea"]
    assert read(HEADER + "\n".join(lines)) == [
        ("a", "2024-01-01", "Tea", 400),
        ("a", "2024-01-04", "Tea", 900),
        ("b", "2024-01-01", "Tea", 0),
    ]


@pytest.mark.parametrize(
    ("content", "message", "options", "sold"),
    [
        (HEADER + "a,01/02/2024,1,Tea\n", "--date-order dmy or --date-order mdy", {"date_order": "dmy"}, 100),
        (HEADER + "a,2024-02-01,1.234,Tea\n", r"1\.234 or 1234\. Give --decimal", {"decimal": ","}, 123_400),
        (
            "customer id,member id,date,amount,category\nx,a,2024-02-01,1,Tea\n",
            "'customer id' or 'member id'.*--column 'customer=customer id'",
            {"columns": {"customer": ("member id",)}},
            100,
        ),
        (
            "customer,date,AMOUNT,SALES_PRICE,category\na,2024-02-01,2,30,Tea\n",
            "--column amount=AMOUNT",
            {"columns": {"amount": ("SALES_PRICE",)}},
            3_000,
        ),
        (
            "Asiakas,date,amount,Ryhmä\na,2024-02-01,1,Tea\n",
            "--column customer=NAME --column category=NAME",
            {"columns": {"customer": ("Asiakas",), "category": ("Ryhmä",)}},
            100,
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(read, content, message, options, sold):
    with pytest.raises(InvalidError, match=message):
        read(content)
    assert read(content, **options) == [("a", "2024-02-01", "Tea", sold)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            "a,13/01/2024,1,T\na,14/01/2024,1,T\na,01/15/2024,1,T",
            "line 4: '01/15/2024' is no date with the day first",
        ),
        ("a,March,1,T", "line 2: 'March' is not a date"),
        ("a,2024-01-01,free,T", "line 2: 'free' is not a number"),
        ("a,2024-01-01,#REF!,T", "line 2: .* a spreadsheet's error"),
        ("1.23457E+15,2024-01-01,1,T", "line 2: the customer .* cut short"),
        ("a,2024-01-01,1,50,T", "line 2: it has 5 cells"),
        (",2024-01-01,1,T", "no line has a customer"),
        ("", "no line has a customer"),
        ("a,2024-01-01,-1,T", "every line is a refund"),
    ],
)
def test_a_line_that_cannot_be_read_is_refused(read, lines, message):
    with pytest.raises(InvalidError, match=message):
        read(HEADER + lines)


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("1\N{NO-BREAK SPACE}234,5 zł", ",", 1234.5),
        ("CHF 1'234.50", ".", 1234.5),
        ("Rs. 1,23,456.00", ".", 123_456),
        ("-$3.50", ".", -3.5),
        ("R$ -3,50", ",", -3.5),
        ("\N{MINUS SIGN}.5", ".", -0.5),
        ("2.55E+01", ".", 25.5),
        ("1200円", ".", 1200),
        ("0,125", ".", None),
        ("12,34", ".", None),
        ("5%", ".", None),
        ("2 for 1", ".", None),
    ],
)
def test_amounts_are_read_as_tills_write_them(cell, mark, number):
    assert parse_number(cell, mark) == number
