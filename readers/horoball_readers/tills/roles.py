"""Finding the columns of a till's export by their usual names, which are model-labelled.

Each role has groups of names, the surest first. The first group that the header has a name from gives the column, and
two columns from that group are ambiguous.
"""

import re
from dataclasses import replace

from iso4217 import Currency

from horoball_readers import words
from horoball_readers.documents import bad_file, quote_all
from horoball_readers.sheets import Sheet
from horoball_readers.tables import Table, candidate_tables, check_stated_columns, likeliest_table
from horoball_readers.taxonomies.levels import LEVEL, check_paths_are_whole, level_columns
from horoball_readers.taxonomies.products import category_columns
from horoball_readers.unused_columns import SENSITIVE_MARK, column_refusal
from horoball_readers.words import Synonyms, synonyms

CUSTOMER = "customer"
DATE = "date"
AMOUNT = "amount"
QUANTITY = "quantity"
PRICE = "price"
CATEGORY = "category"
PRODUCT = "product"
STATUS = "status"
KIND = "type"
SENSITIVE = words.SENSITIVE[0]


def _compounds(firsts: str, seconds: str) -> Synonyms:
    return tuple(f"{first} {second}" for first in synonyms(firsts) for second in synonyms(seconds))


_BUYER = """customer, cust, client, member, membership, household, hshd, shopper, buyer, user, person, loyalty,
    loyalty card, kunden, kundenkarten, klant"""
_NAMES: dict[str, tuple[Synonyms, ...]] = {
    CUSTOMER: (
        _compounds(_BUYER, "id, no, nr, num, number, nummer, code, key, ref")
        + _compounds(
            "id, no, n, numéro, code, código, codice", "customer, client, cliente, de client, de cliente"
        ),
        synonyms(f"{_BUYER}, kunde, kundenkarte, cliente, klient, kund, клиент, 顧客"),
        _compounds("card, account, contact, karten", "id, no, nr, number, nummer")
        + synonyms("card, account"),
        synonyms("email, email address, customer email, buyer email, mail"),
        synonyms("billing email, customer name, client name, member name, kundenname"),
    ),
    DATE: (
        _compounds(
            ", order, transaction, trans, txn, invoice, sale, sales, purchase, receipt, business",
            "date, dt, datetime, timestamp",
        )
        + _compounds(", kauf, bestell, beleg, bon, rechnungs, verkaufs", "datum")
        + synonyms(
            "date of purchase, date of sale, date d'achat, date de vente, fecha, data, dato, дата, 日付"
        ),
        _compounds("created, ordered, sold, purchased", ", at, on, date")
        + synonyms("date add, date created"),
        _compounds("paid, completed, processed", "at, on, date") + synonyms("day, tag, when, zeitpunkt"),
        _compounds(", order, transaction, sale, purchase, event", "time"),
    ),
    AMOUNT: (
        _compounds("line, line item, item, row, net", "total, amount, sales, value")
        + synonyms("amount minor, amount cents, extended price, positionsbetrag"),
        synonyms("product total price, total price tax incl, order lines total"),
        synonyms("total price tax excl, order lines subtotal"),
        _compounds(
            ", total, sale, sales, purchase, transaction", "amount, value, sales, revenue, spend, spent"
        )
        + synonyms(
            """total, total price, sales price, betrag, umsatz, summe, gesamt, gesamtpreis,
            gesamtbetrag, montant, montant ttc, total ttc, importe, importo, totale, valor, bedrag, belopp, kwota,
            сумма, 金額"""
        ),
        synonyms("paid, amount paid"),
        synonyms("subtotal, net, netto, nettobetrag, nettoumsatz, montant ht"),
        synonyms("gross sales, gross amount, gross, brutto, bruttobetrag, bruttoumsatz"),
    ),
    QUANTITY: (
        _compounds(", line item, item, product, net, order, order lines", "quantity, qty")
        + synonyms(
            """quantity ordered, qty ordered, quantity sold, menge, anzahl, quantité, qté, cantidad, quantità,
            aantal"""
        ),
        synonyms("units, units sold, count, stück"),
    ),
    PRICE: (
        _compounds("unit, line item, item, product, product unit, order lines unit", "price")
        + synonyms("price each, price per unit, einzelpreis, stückpreis, prix unitaire, precio unitario"),
        synonyms(
            "price, sale price, selling price, retail, retail price, preis, prix, precio, prezzo, prijs, цена"
        ),
        synonyms("unit price tax incl, item cost"),
    ),
    CATEGORY: (
        synonyms(
            "category path, product category path, category tree, kategoriepfad, breadcrumb, hierarchy, path"
        ),
    ),
    PRODUCT: (
        _compounds("category, product category", "id, code"),
        _compounds("product, item, line item, article", "name, title, description")
        + synonyms("artikelname, artikelbezeichnung, produktname"),
        synonyms("product, item, article, artikel, produkt, produit, producto, prodotto, товар, 商品"),
        synonyms("order lines product"),
        synonyms("description, bezeichnung, désignation, descripción"),
        synonyms("sku, stock code, product id, product code, item id, item code, artikelnummer"),
    ),
    STATUS: (synonyms("financial status, payment status"), synonyms("status, order status")),
    KIND: tuple((name,) for name in _compounds("line, event, receipt, transaction, sale, ", "type")),
    SENSITIVE: (words.SENSITIVE,),
}
_UNIT = re.compile(
    rf"\s*[(\[].*[)\]]$|[ _](in )?({'|'.join(currency.code for currency in Currency)})$|\sin \W$"
)
"""Matches the unit at the end of a column's name, as in "Total (EUR)", "total_USD" or "Betrag in €"."""


def till_table(sheet: Sheet) -> Table | None:
    """Return the table in a sheet whose header has the most roles, or None if no line has any."""

    def known(table: Table) -> int:
        return sum(bool(_fitting(table, role)) for role in _NAMES) + bool(level_columns(table))

    table = likeliest_table(sheet, known)
    return table and replace(table, has_footnotes=True)


def find_roles(sheet: Sheet) -> tuple[Table, dict[str, int], list[int]]:
    """Return a sheet's table, the position of each role that it has, and the positions that name the category.

    The category is named by a column for each level, by one column, or failing those by the product.
    """
    sheet.options.check_roles((*_NAMES, LEVEL))
    table = till_table(sheet) or max(
        candidate_tables(sheet), key=lambda table: len(table.header), default=None
    )
    if table is None:
        raise bad_file(sheet.path, None, "it is empty.")
    check_stated_columns(table)
    stated = sheet.options.columns
    levels = category_columns(table)
    if LEVEL not in stated and (CATEGORY in stated or PRODUCT in stated or _fitting(table, CATEGORY)):
        levels = []
    wanted = [CUSTOMER, DATE, STATUS, KIND, SENSITIVE]
    if AMOUNT in stated:
        wanted += [AMOUNT, QUANTITY] if QUANTITY in stated else [AMOUNT]
    else:
        wanted += [QUANTITY, PRICE] if PRICE in stated else [AMOUNT, QUANTITY, PRICE]
    if not levels:
        wanted.append(CATEGORY if _fitting(table, CATEGORY) and PRODUCT not in stated else PRODUCT)
    roles = {}
    for role in wanted:
        positions = _fitting(table, role)
        if len(positions) > 1:
            raise table.ambiguous(role, positions)
        if positions:
            roles[role] = positions[0]
    levels = levels or [roles[role] for role in (CATEGORY, PRODUCT) if role in roles]
    found = {
        CUSTOMER: CUSTOMER in roles,
        DATE: DATE in roles,
        AMOUNT: AMOUNT in roles or PRICE in roles,
        CATEGORY: bool(levels),
    }
    if missing := [role for role, is_found in found.items() if not is_found]:
        options = " ".join(f"--column {role}=NAME" for role in missing)
        cause = f"no column is known to hold the {' or the '.join(missing)}. Say which does, with {options}."
        raise bad_file(
            sheet.path, table.header_line, f"{cause} It has {quote_all(filter(None, table.header))}."
        )
    _check_no_mark_is_lost(table, roles)
    return table, roles, levels


def _check_no_mark_is_lost(table: Table, roles: dict[str, int]) -> None:
    """Refuse a table with an unused column that may say which categories are sensitive."""
    if CATEGORY in roles and CATEGORY not in table.sheet.options.columns:
        check_paths_are_whole(table, roles[CATEGORY])
    for position in table.unclaimed:
        if "sensi" in table.keys[position] and position != roles.get(SENSITIVE):
            raise column_refusal(table.sheet, table.header[position], SENSITIVE_MARK.advice, SENSITIVE)


def _fitting(table: Table, role: str) -> list[int]:
    """Return the positions of the columns that fit a role best."""
    if role in table.sheet.options.columns:
        return table.positions(role)
    keys = {position: words.word_key(_UNIT.sub("", table.header[position])) for position in table.unclaimed}
    for names in _NAMES[role]:
        if positions := [position for position, key in keys.items() if key and key in words.keys_of(names)]:
            return positions
    return []
