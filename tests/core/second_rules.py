"""A second implementation of docs/protocol/sensitive.md and offers.md, which imports nothing from Horoball."""

import math
import re
import unicodedata
from itertools import groupby
from pathlib import Path

WORD_LIST = Path(__file__).parents[2] / "core/horoball/schema/sensitive_words.txt"
_, *_PARTS = re.split(r"(?m)^\[(\w+)\]$", re.sub(r"(?m)^#.*", "", WORD_LIST.read_text("utf-8")))
SECTIONS = {name: entries.split() for name, entries in zip(_PARTS[::2], _PARTS[1::2], strict=True)}
WHITE_SPACE = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"


def fold(text):
    spaced = unicodedata.normalize("NFKC", text).replace(">", " > ")
    return re.sub(f"{WHITE_SPACE}+", " ", spaced.casefold()).strip(" ")


def words_of(text):
    return ["".join(run) for is_word, run in groupby(text, str.isalnum) if is_word]


def matched(entry, words, at):
    """Return how many words the entry matches from this place on."""
    if entry.startswith("="):
        return int(words == [entry[1:]])
    *firsts, last = entry.split("-")
    found = words[at : at + len(firsts) + 1]
    if len(found) <= len(firsts) or found[:-1] != firsts:
        return 0
    fits = found[-1].startswith(last[:-1]) if last.endswith("*") else found[-1] in (last, f"{last}s")
    return len(found) * fits


def is_listed(text, section="categories"):
    if section == "attributes":
        text = re.sub("([a-z])([A-Z])", r"\1 \2", text)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    words = words_of(unicodedata.normalize("NFC", plain))
    at = 0
    while at < len(words):
        if length := next(filter(None, (matched(entry, words, at) for entry in SECTIONS["harmless"])), 0):
            words[at : at + length] = [""]
        at += 1
    entries = SECTIONS["sensitive"] + SECTIONS[section]
    return any(matched(entry, words, at) for entry in entries for at in range(len(words)))


def lineage(parents, i):
    return [i, *lineage(parents, parents[i])] if i >= 0 else []


def sensitive(schema, add, clear, cleared_as):
    """Every clearance here has its entry in `cleared_as`."""
    ids = schema["category_ids"]
    names = schema["category_names"]
    flagged = {
        i for i in range(len(ids)) if i in schema["flagged"] or is_listed(names[i]) or ids[i] in add + clear
    }
    cleared = {i for i in range(len(ids)) if ids[i] in clear and cleared_as[ids[i]][-1] == names[i]}
    found = []
    for i in range(len(ids)):
        first = next((j for j in lineage(schema["parents"], i) if j in flagged | cleared), None)
        if first in flagged - cleared:
            found.append(ids[i])
    values_cleared = {name.casefold(): set(cleared_as[name]) for name in clear}
    for attribute in schema["attributes"]:
        name = f"attribute:{attribute['name']}"
        is_named = name.casefold() in map(str.casefold, add + clear)
        is_cleared = set(attribute["values"]) <= values_cleared.get(name.casefold(), set())
        listed = is_listed(attribute["name"], "attributes") or any(map(is_listed, attribute["values"]))
        if not is_cleared and (attribute["sensitive"] or is_named or listed):
            found.append(name)
    return found


def is_sensitive_event(name, schema, found):
    def phrase(text):
        return f" {' '.join(words_of(text.casefold()))} "

    categories = list(zip(schema["category_ids"], schema["category_names"], strict=True))
    barred = {phrase(text) for both in categories if both[0] in found for text in both}
    barred |= {phrase(flag.removeprefix("attribute:")) for flag in found if flag.startswith("attribute:")}
    barred -= {phrase(name) for id_, name in categories if id_ not in found}
    return is_listed(name) or any(words in phrase(name) for words in barred)


def offer(case, schema, person, lot):
    """Return the score, None for someone who is not in the audience, or "left out". Ids are paths here."""

    def within(path, tops):
        return any(f"{path} > ".startswith(f"{top} > ") for top in tops)

    ids = schema["ids"]
    audience = case["audience"]
    threshold = case["threshold"]
    named = [group["any_of"] for group in audience.get("all_of", [])]
    none_of = audience.get("none_of", [])
    filters = {name: wanted["any_of"] for name, wanted in audience.get("attributes", {}).items()}
    usable = [{path for path in group if not within(path, case["add"])} for group in named]
    groups = [{path for path in group if not within(path, group - {path})} for group in usable]
    if (
        not set(none_of).union(*named) <= set(ids)
        or any(within(path, case["add"]) for path in none_of)
        or any(f"attribute:{name}" in case["add"] for name in filters)
        or any(not set(values) <= set(schema["attributes"].get(name, ())) for name, values in filters.items())
        or any(all(within(path, none_of) for path in group) for group in groups)
    ):
        return "left out"
    dislikes = [ids[row] for row in person["dislikes"]]
    standing = [ids[row] for row in person["likes"] if not within(ids[row], dislikes)]
    eligible = all(person["attributes"].get(name) in values for name, values in filters.items())
    eligible &= not any(within(path, none_of) for path in standing)
    meets = [any(within(path, group) for path in standing) for group in groups]
    objects = [any(within(a, [b]) or within(b, [a]) for a in group for b in dislikes) for group in groups]
    stated = eligible and all(meets)
    product = 1 - 0.001 * lot
    for group in groups:
        chances = [person["scores"][ids.index(path)] for path in group]
        s = 1e-9 + sum(within(path, group) for path in standing) + sum(c / max(1 - c, 1e-4) for c in chances)
        product *= s / (1 + s)
    if threshold is None or threshold >= 1:
        admitted = stated
    else:
        admitted = eligible and all(met or not against for met, against in zip(meets, objects, strict=True))
    return stated + product if admitted and stated + product >= (threshold or 0) else None


def purchase_offer(case, schema, person, lot):
    """Return what `offer` does, for an audience of nothing but conditions on purchases."""
    ids = schema["ids"]
    audience = case["audience"]

    def within(path, tops):
        return any(f"{path} > ".startswith(f"{top} > ") for top in tops)

    def members(condition):
        usable = {path for path in condition["any_of"] if not within(path, case["add"])}
        return {path for path in usable if not within(path, usable - {path})}

    def meets(condition):
        counted = [
            (days_ago, amount)
            for row, days_ago, amount in case["purchases"]
            if within(ids[row], members(condition))
            and not within(ids[row], case["add"])
            and days_ago < condition["within_days"]
        ]
        is_often = len({days_ago for days_ago, _ in counted}) >= condition.get("times", 1)
        return is_often and sum(amount for _, amount in counted) >= condition.get("spend_minor", 0)

    bought = audience.get("bought", [])
    not_bought = audience.get("not_bought", [])
    if (
        not all(map(members, bought + not_bought))
        or any(within(path, case["add"]) for condition in not_bought for path in condition["any_of"])
        or not all(1 <= each.get("times", 1) <= each["within_days"] <= 400 for each in bought + not_bought)
    ):
        return "left out"
    if not all(map(meets, bought)) or any(map(meets, not_bought)):
        return None
    product = 1
    if likely := audience.get("likely_to_buy"):
        if case["threshold"] is None:
            return None
        product = (
            1e-9 + 1 - math.prod(1 - person["next_purchase"][ids.index(path)] for path in members(likely))
        )
    score = 1 + (1 - 0.001 * lot) * product
    return score if score >= (case["threshold"] or 0) else None


def fit(groups, schema, popularity, person):
    """Return a person's fit to an audience of these groups. Ids are paths here, and nothing is sensitive."""

    def within(path, tops):
        return any(f"{path} > ".startswith(f"{top} > ") for top in tops)

    def share(paths):
        odds = sum(popularity[ids.index(path)] / (1 - popularity[ids.index(path)]) for path in paths)
        return odds / (1 + odds)

    def least_score(paths):
        return min(person["scores"][ids.index(path)] for path in paths)

    ids = schema["ids"]
    bottom = [path for row, path in enumerate(ids) if row not in schema["parents"]]
    dislikes = [ids[row] for row in person["dislikes"]]
    standing = [ids[row] for row in person["likes"] if not within(ids[row], dislikes)]
    rarities = []
    keennesses = []
    for group in groups:
        covered = [path for path in bottom if within(path, group)]
        liked = [path for path in standing if within(path, group)]
        rarities.append(1 - share(covered) / share(bottom))
        keennesses.append((1 + least_score(liked)) / 2 if liked else least_score(covered) / 2)
    return 1 + max(rarities, default=0) * min(keennesses, default=0)
