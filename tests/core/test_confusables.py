"""Which sponsors' names a reader could take for one another."""

import pytest

from horoball.confusables import look_alike

CYRILLIC_A = "\N{CYRILLIC SMALL LETTER A}"
CYRILLIC_KA = "\N{CYRILLIC CAPITAL LETTER KA}"


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("Roastery", "ROASTERY"),
        ("Roastery", " R o a s-t.e_r y!"),
        ("Roastery", f"Ro{CYRILLIC_A}stery"),
        ("Roastery", "R0astery"),
        ("Roastery", "Roa\u200bst\u00ader\u3164y\ufe0f"),
        ("Roastery", "Ro\u00e1stery\u2122"),
        ("Roastery", "\uff32\U0001d428astery"),
        ("Roastery", "\u24c7oastery"),
        ("Nike", f"NI{CYRILLIC_KA}E"),
        ("Nike", "NlKE"),
        ("Nike", "Nike |"),
        ("Lidl", "Lid|"),
        ("PayPal", "PayPaI"),
        ("Modern", "Modem"),
        ("MODERN", "rnodern"),
        ("Stra\u00dfe", "STRASSE"),
        ("\u041c\u0430\u0433\u043d\u0438\u0442", "\u041c\u0410\u0413\u041d\u0418\u0422"),
        ("\u30ab\u30d5\u30a7", "\u529b\u30d5\u30a7"),
        ("\u2615", "\u2615\ufe0f "),
    ],
)
def test_a_copy_looks_like_the_name(name, copy):
    assert look_alike(name, copy)
    assert look_alike(copy, name)


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("Roastery", "Bakery"),
        ("Shop 2", "Shop 3"),
        ("Roastery", "Roastery North"),
        ("\u2615", "\u2618"),
        ("\u0915\u092e\u0932", "\u0915\u092e\u093e\u0932"),  # A vowel sign makes another word.
    ],
)
def test_different_names_do_not(name, other):
    assert not look_alike(name, other)
