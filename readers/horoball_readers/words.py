"""The words, in several languages, that files use as column names and in cells.

The lists are model-labelled. A word that is missing from them leads to a refusal or a warning, and never to a guess.
"""

from collections.abc import KeysView
from functools import lru_cache

from horoball.text import unaccented

Synonyms = tuple[str, ...]
"""Words with the same meaning, in order of preference. Messages use the first."""


def word_key(word: str) -> str:
    """Reduce a word to the unaccented, lower-case letters and digits by which words are compared."""
    return "".join(filter(str.isalnum, unaccented(word)))


def synonyms(text: str) -> Synonyms:
    """Split comma-separated text into a tuple of synonyms."""
    return tuple(word.strip() for word in text.split(","))


@lru_cache
def keys_of(listed: Synonyms) -> KeysView[str]:
    """Return the comparison keys of some synonyms, in their order and without repeats."""
    return dict.fromkeys(map(word_key, listed)).keys()


def is_one_of(word: str, listed: Synonyms) -> bool:
    """Return whether a word is among some synonyms, ignoring case, accents, spaces and punctuation."""
    return word_key(word) in keys_of(listed)


ID = synonyms(
    """id, unique id, category id, criterion id, cat id, id category, topic id, node id, browse node id, term id,
    entity id, segment id, taxonomy id, external id, category code, code, key, identifier, slug,
    kategorie id, kennung, nummer, nr,
    identifiant, id catégorie, código, id categoría, codice, kod, код, コード"""
)
CATEGORY = synonyms(
    """category, categories, product category, product categories, interest, interests, topic, topics,
    kategorie, kategorien, interesse, interessen, thema,
    catégorie, intérêt, centre d'intérêt, categoría, categorías, interés, intereses, tema, kategoria, kategori,
    категория, интерес, カテゴリ, カテゴリー, 类别, 分类"""
)
NAME = synonyms(
    """name, category name, title, label, display name, node name, segment name, term name,
    bezeichnung, kategoriename, titel, nom,
    libellé, nombre, nome, naam, namn, navn, nazwa, название, 名前, 名称"""
)
PARENT = synonyms(
    """parent_id, parent, parent ids, parent category id, parent category, parent cat id, category parent id,
    parent unique id, parent criterion id, parent node id, parent term id, parent_id/id,
    parent category/id, parent category/external id, parent code, parent key, parent slug, parent name, id parent,
    pid, eltern id, übergeordnet, übergeordnete id, oberkategorie, catégorie parente, padre, id padre, pai, id pai,
    genitore, родитель, 親 id"""
)
PATH = synonyms(
    """path, topic, category path, full path, full name, node path, breadcrumb, breadcrumbs, hierarchy, pfad, chemin,
    ruta, percorso, caminho, complete name, product category path, kategoriepfad"""
)
SENSITIVE = synonyms(
    """sensitive, is sensitive, sensitive flag, sensitive category, is sensitive category, sensitive data, sensitivity,
    sensitive y/n, sensitive yes/no,
    scd, is scd, special category, is special category, special category data, sensibel, sensitiv, sensible, sensibile,
    sensível, gevoelig, känslig, wrażliwe"""
)
NOTHING = synonyms(", -, \N{EN DASH}, null, none, nil, nan, n/a, na, \\n")
"""The ways in which programs and people write an empty cell.

They are compared in lower case, with their punctuation.
"""
NO_PARENT = (*NOTHING, *synonyms("0, -1, 0.0, root, top, false"))
"""The ways in which a taxonomy file says that a category has no parent."""

YES = synonyms(
    "1, 1.0, true, t, yes, y, ja, j, oui, sí, sim, tak, да, はい, 是, wahr, vrai, verdadero, vero, waar"
)
NO = synonyms(
    "0, 0.0, false, f, no, n, nein, nee, nej, non, não, nie, нет, いいえ, 否, falsch, faux, falso, onwaar"
)
LIKE = synonyms(
    """like, liked, likes, love, loves, loved, interested, positive, favourite, favorite, thumbs up, up, mag ich,
    gefällt mir, j'aime, aime, me gusta, mi piace, gosto, leuk, нравится, 好き, 喜欢"""
)
DISLIKE = synonyms(
    """dislike, disliked, dislikes, don't like, do not like, hate, hates, hated, not interested, uninterested, negative,
    thumbs down, down, mag ich nicht, gefällt mir nicht, je n'aime pas, n'aime pas, no me gusta, non mi piace,
    não gosto, niet leuk, не нравится, 嫌い, 不喜欢"""
)
TOTAL = synonyms(
    "total, totals, grand total, subtotal, sum, summe, gesamt, gesamtsumme, total général, totale, totaal, итого, 合計"
)
