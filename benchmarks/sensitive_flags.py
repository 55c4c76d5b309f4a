"""Measure what the word list and the sentence model flag as sensitive in other languages.

python benchmarks/sensitive_flags.py [--google ENGLISH OTHER...] [--cache FOLDER]

Without --google it reads translated_shop.txt, on which the flags were tuned. With it, the files are Google's product
taxonomy, whose ids mean the same in every language. "The rest" is all that lies outside the four branches, although
some of it, such as dentistry, is sensitive too.
"""

import argparse
import tempfile
from itertools import compress
from pathlib import Path

import numpy as np

from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, flag
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_readers.taxonomies import read_taxonomy
from horoball_server.sentence_model import DEFAULT_MODEL, encode
from horoball_server.sentence_model.name_vectors import NameVectors
from horoball_server.sentence_model.suggested_flags import suggested_flags

BRANCHES = (
    "Health & Beauty > Health Care",
    "Business & Industrial > Medical",
    "Mature > Erotic",
    "Religious Items",
)
LANGUAGES = ("English", "French", "Spanish", "Polish", "Turkish", "Russian", "Chinese", "Korean")


def shops() -> tuple[dict[str, Taxonomy], set[str]]:
    """Return the translated shop's taxonomy in each language, and the ids of its sensitive categories."""
    lines = Path(__file__).with_name("translated_shop.txt").read_text("utf-8").splitlines()[1:]
    ids = tuple(map(str, range(len(lines))))
    parents = []
    last = {-1: NO_PARENT}
    for number, line in enumerate(lines):
        depth = len(line) - len(line.lstrip("-"))
        last[depth] = number
        parents.append(last[depth - 1])
    marked = np.array([line.lstrip("-").startswith("!") for line in lines])
    columns = zip(*(line.lstrip("-!").split("|") for line in lines), strict=True)
    trees = [Taxonomy(ids, names, np.array(parents), np.zeros_like(marked)) for names in columns]
    sensitive = set(compress(ids, trees[0].below(np.flatnonzero(marked))))
    return dict(zip(LANGUAGES, trees, strict=True)), sensitive


def google(english: Path, *others: Path) -> tuple[dict[str, Taxonomy], set[str]]:
    """Return Google's taxonomy in the other languages, and the ids that English flags under the four branches."""
    tree = flag(Schema(read_taxonomy(english).taxonomy)).taxonomy
    inside = tree.below(np.array([tree.resolve(name) for name in BRANCHES]))
    trees = {path.stem: read_taxonomy(path).taxonomy for path in others}
    return trees, set(compress(tree.ids, inside & tree.sensitive))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--google", type=Path, nargs="+")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--cache", type=Path, help="Keep the names' vectors in this folder.")
    arguments = parser.parse_args()
    trees, sensitive = google(*arguments.google) if arguments.google else shops()
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.cache or Path(scratch)
        for name, tree in trees.items():
            schema = Schema(tree)
            wanted = np.isin(tree.ids, list(sensitive))
            vectors = NameVectors.load(cache, arguments.model).covering(schema, encode)
            vectors.save(cache)
            for method, flags in (
                ("word list", Flags()),
                ("with the model", Flags(suggested_flags(schema, vectors))),
            ):
                flagged = flag(schema, flags).taxonomy.sensitive
                caught, rest = (
                    f"{part.sum():,} of {len(part):,} ({part.mean():.1%})"
                    for part in (flagged[wanted], flagged[~wanted])
                )
                print(f"{name}, {method}: {caught} sensitive, and {rest} of the rest", flush=True)


if __name__ == "__main__":
    main()
