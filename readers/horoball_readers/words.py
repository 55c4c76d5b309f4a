"""The words that files use for columns and in cells. They are model-labelled.

A word that is missing here leads to a refusal or a note, and never to a guess.
"""

import re
import unicodedata
from collections.abc import KeysView
from functools import lru_cache

Words = tuple[str, ...]
"""In order of preference. Messages use the first."""

_ACCENTS = re.compile("[\u0300-\u036f]")


def word_key(word: str) -> str:
    """Reduce a word to the letters and digits by which it is compared."""
    return "".join(filter(str.isalnum, _ACCENTS.sub("", unicodedata.normalize("NFKD", word).casefold())))


def words(text: str) -> Words:
    return tuple(word.strip() for word in text.split(","))


@lru_cache
def keys_of(listed: Words) -> KeysView[str]:
    return dict.fromkeys(map(word_key, listed)).keys()


def is_one_of(word: str, listed: Words) -> bool:
    return word_key(word) in keys_of(listed)


ID = words(
    """id, unique id, category id, criterion id, cat id, id category, topic id, node id, browse node id, term id,
    entity id, segment id, taxonomy id, category code, code, key, identifier, slug, kategorie id, kennung, nummer, nr,
    identifiant, id catégorie, código, id categoría, codice, kod, код, コード"""
)
CATEGORY = words(
    """category, categories, interest, interests, topic, topics, kategorie, kategorien, interesse, interessen, thema,
    catégorie, intérêt, centre d'intérêt, categoría, categorías, interés, intereses, tema, kategoria, kategori,
    категория, интерес, カテゴリ, カテゴリー, 类别, 分类"""
)
NAME = words(
    """name, category name, title, label, display name, node name, segment name, bezeichnung, kategoriename, titel, nom,
    libellé, nombre, nome, naam, namn, navn, nazwa, название, 名前, 名称"""
)
PARENT = words(
    """parent_id, parent, parent ids, parent category id, parent category, parent cat id, category parent id,
    parent unique id, parent criterion id, parent node id, parent code, parent key, parent slug, parent name, id parent,
    pid, eltern id, übergeordnet, übergeordnete id, oberkategorie, catégorie parente, padre, id padre, pai, id pai,
    genitore, родитель, 親 id"""
)
PATH = words(
    """path, topic, category path, full path, full name, node path, breadcrumb, breadcrumbs, hierarchy, pfad, chemin,
    ruta, percorso, caminho"""
)
SENSITIVE = words(
    """sensitive, is sensitive, sensitive flag, sensitive category, is sensitive category, sensitive data, sensitivity,
    sensitive y/n, sensitive yes/no,
    scd, is scd, special category, is special category, special category data, sensibel, sensitiv, sensible, sensibile,
    sensível, gevoelig, känslig, wrażliwe"""
)
NOTHING = words(", -, \N{EN DASH}, null, none, nil, nan, n/a, na, \\n")
"""How programs and people write an empty cell. Compared in lower case, marks included."""
NO_PARENT = (*NOTHING, *words("0, -1, 0.0, root, top, false"))

YES = words(
    "1, 1.0, true, t, yes, y, ja, j, oui, sí, sim, tak, да, はい, 是, wahr, vrai, verdadero, vero, waar"
)
NO = words(
    "0, 0.0, false, f, no, n, nein, nee, nej, non, não, nie, нет, いいえ, 否, falsch, faux, falso, onwaar"
)
LIKE = words(
    """like, liked, likes, love, loves, loved, interested, positive, favourite, favorite, thumbs up, up, mag ich,
    gefällt mir, j'aime, aime, me gusta, mi piace, gosto, leuk, нравится, 好き, 喜欢"""
)
DISLIKE = words(
    """dislike, disliked, dislikes, don't like, do not like, hate, hates, hated, not interested, uninterested, negative,
    thumbs down, down, mag ich nicht, gefällt mir nicht, je n'aime pas, n'aime pas, no me gusta, non mi piace,
    não gosto, niet leuk, не нравится, 嫌い, 不喜欢"""
)
TOTAL = words("total, totals, grand total")
