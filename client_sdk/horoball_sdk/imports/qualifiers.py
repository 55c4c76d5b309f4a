"""Whether the kind in a name such as "Wine (software)" is that of a category. The words are model-labelled."""

import re

from horoball_readers.words import word_key

QUALIFIER = re.compile(r"\(([^()]*)\)$")

_SUBJECTS = (
    """food drink beverage alcohol grocery cuisine cooking dining dish fruit vegetable meat dessert snack baking dairy
    ingredient restaurant essen trinken getränk lebensmittel nourriture boisson alimentation comida bebida alimento
    cibo bevanda""",
    "music art entertainment culture dance theatre theater media musik musique música kunst unterhaltung",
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
"""Fields of interest. Kinds of named things, such as a band, a film or a program, are left out on purpose."""
_GENERAL = "hobby activity leisure interest product good supply genre style category retail shopping"


def _stems(text: str) -> list[str]:
    return [re.sub("(ies|y|s)$", "", word_key(word)) for word in re.findall(r"\w+", text)]


_SUBJECT_STEMS = [frozenset(_stems(subject)) for subject in _SUBJECTS]
_GENERAL_STEMS = frozenset(_stems(_GENERAL))


def fits(qualifier: str, path: str) -> bool:
    """Whether the qualifier is a word of the category's path, or a field that the path does not contradict."""
    own = set(_stems(path))
    own_subjects = [subject for subject in _SUBJECT_STEMS if not subject.isdisjoint(own)]
    for part in filter(str.strip, re.split(r"[&,/]| (?:and|und|et|y|e) ", qualifier)):
        stems = [stem for stem in _stems(part) if stem not in _GENERAL_STEMS]
        # The last word says what a thing is: a "music group" is not music.
        if not stems or stems[-1] in own or any(stems[-1] in one for one in own_subjects or _SUBJECT_STEMS):
            return True
    return False
