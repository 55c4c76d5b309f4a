"""Matching the names of imported interests to the categories of a taxonomy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from horoball.schema.sensitive_flags import Flags, is_disguised
from horoball.schema.taxonomy import PATH_SEPARATOR, Taxonomy
from horoball.text import INVISIBLE, unaccented
from horoball_readers.words import word_key
from horoball_sdk.matches import Matched, Matches, Source, Unmatched

_FILLER = re.compile(r"\band\b|[\s&,./:_'\u2019-]")
_QUALIFIER = re.compile(r"\(([^()]*)\)$")
"""Matches the closing bracket that says what kind of thing a name is, as in "Wine (software)"."""

_ARTS = "music art entertainment culture dance theatre theater media musik musique música kunst unterhaltung"
"""The words of the field whose works and performers are often named like products."""
_SUBJECTS = (
    """food drink beverage alcohol grocery cuisine cooking dining dish fruit vegetable meat dessert snack baking dairy
    ingredient restaurant essen trinken getränk lebensmittel nourriture boisson alimentation comida bebida alimento
    cibo bevanda""",
    _ARTS,
    "sport fitness exercise outdoor recreation deporte esporte",
    """home household house garden gardening decor furniture furnishing cleaning kitchen appliance lighting haus garten
    haushalt maison jardin hogar casa""",
    "fashion clothing apparel footwear accessory jewelry jewellery mode kleidung vêtement moda ropa",
    "beauty cosmetic care health wellness kosmetik beauté belleza",
    "travel tourism lodging transportation reise reisen voyage viaje",
    "vehicle automotive automobile auto car transportation",
    "pet animal tier haustier mascota",
    "technology computer computing electronic technik",
    "business finance industry banking marketing investing",
    "family parenting relationship baby child children",
    "education science",
    "gaming toy",
)
"""The words of each field of interest, by which a qualifier is compared with a category's path.

The lists are model-labelled. Kinds of named things, such as a band, a film or a program, are left out on purpose.
"""
_GENERAL = "hobby activity leisure interest product good supply genre style category retail shopping"
"""Words in a qualifier that fit a category of any field."""


@dataclass(frozen=True)
class ImportedInterest:
    """An interest as a person's file names it, before it is matched to a category.

    The name and the opinion stay out of `repr`, and so out of logs.

    Attributes:
        name: The interest in the file's own words.
        liked: True for a like, and False for a dislike.
        time: When the person stated the interest, in Unix seconds, or None if the file does not say.
        source: The service that the file came from, or "csv" for the person's own table.
    """

    name: str = field(repr=False)
    liked: bool = field(repr=False)
    time: float | None
    source: Source


def match_interests(
    interests: Iterable[ImportedInterest], taxonomy: Taxonomy, pins: Flags = Flags()
) -> Matches:
    """Find the category of each imported interest, by its path or name, or in a person's own table by its id.

    Failing an exact match, accents, punctuation, "and" and a closing "(qualifier)" that fits the category are
    ignored. A merely similar name is no match.

    Sensitive categories match like any other, since `Schema.person` keeps them from every use. A sensitive name is no
    match for a category that passes for harmless.

    Args:
        interests: The interests that `read_export` found.
        taxonomy: The categories to match them to.
        pins: The operator's corrections to what is sensitive.

    Returns:
        The interests that matched and those that did not. Each source gets one match for each category: its latest
        dated interest, or else its last.
    """
    by_name: dict[str, list[int]] = {}
    for category, name in enumerate(taxonomy.names):
        if plain := _plain(name):
            by_name.setdefault(plain, []).append(category)
    matched: dict[tuple[int, Source], Matched] = {}
    unmatched: dict[str, Unmatched] = {}
    for interest in interests:
        name = interest.name
        spellings = {name, _QUALIFIER.sub("", name).strip()}
        found = [
            category
            for category in _find(interest, taxonomy, by_name)
            if not any(is_disguised(spelling, category, taxonomy, pins) for spelling in spellings)
        ]
        if len(found) != 1:
            candidates = tuple(taxonomy.ids[category] for category in found)
            unmatched[name] = Unmatched(name, "ambiguous" if found else "unknown", candidates)
            continue
        key = found[0], interest.source
        if key not in matched or (interest.time or 0) >= (matched[key].time or 0):
            value = 1 if interest.liked else -1
            matched[key] = Matched(taxonomy.ids[found[0]], value, interest.time, interest.source)
    return Matches(tuple(matched.values()), tuple(unmatched.values()))


def _find(interest: ImportedInterest, taxonomy: Taxonomy, by_name: dict[str, list[int]]) -> list[int]:
    """Return the categories that an interest could name.

    The exact name is tried first, then the plain name, and then the name without its qualifier.
    """
    # Downloads hold names only: a page called "300" is not the category with that id.
    mistaken_for_id = interest.source != "csv" and interest.name in taxonomy.index
    if not mistaken_for_id and (found := taxonomy.find(interest.name)):
        return found
    if found := by_name.get(_plain(interest.name), []):
        return found
    if qualifier := _QUALIFIER.search(interest.name):
        named = by_name.get(_plain(interest.name[: qualifier.start()]), [])
        return [category for category in named if _fits(qualifier[1], taxonomy.path(category))]
    return []


def _plain(name: str) -> str:
    """Return a name without case, accents, spaces, punctuation or the word "and"."""
    return _FILLER.sub("", unaccented(INVISIBLE.sub("", name)))


def _stems(text: str) -> list[str]:
    """Return the words of a text, reduced so that singulars and plurals are equal."""
    return [re.sub("(ies|y|s)$", "", word_key(word)) for word in re.findall(r"\w+", text)]


_SUBJECT_STEMS = [frozenset(_stems(subject)) for subject in _SUBJECTS]
_ARTS_STEMS = frozenset(_stems(_ARTS))
_GENERAL_STEMS = frozenset(_stems(_GENERAL))


def _fits(qualifier: str, path: str) -> bool:
    """Return whether a name's qualifier fits a category.

    It fits if it is a word of the category's path, or a field of interest that the path does not contradict. Below
    the top of the tree, the arts fit only a path that names them, so "Queen (music)" is not "Beds > Queen".
    """
    own = set(_stems(path))
    subjects = [subject for subject in _SUBJECT_STEMS if not subject.isdisjoint(own)]
    if not subjects:
        is_top = PATH_SEPARATOR not in path
        subjects = [subject for subject in _SUBJECT_STEMS if is_top or subject != _ARTS_STEMS]
    for part in filter(str.strip, re.split(r"[&,/]| (?:and|und|et|y|e) ", qualifier)):
        stems = [stem for stem in _stems(part) if stem not in _GENERAL_STEMS]
        # The last word says what a thing is: a "music group" is not music.
        if not stems or stems[-1] in own or any(stems[-1] in subject for subject in subjects):
            return True
    return False
