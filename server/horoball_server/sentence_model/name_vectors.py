"""The sentence model's vectors for a schema's names, and the file that stores them so each is computed only once."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from horoball.arrays import Floats
from horoball.files import replacing
from horoball.schema import Schema
from horoball.schema.sensitive_flags import attribute_label
from horoball_server.sentence_model import examples, pinned

VECTORS_FILE = "name_vectors.npz"

# Tuned on benchmarks/translated_shop.txt and on thirty everyday German nouns.
UNCLEAR = 0.6
"""The cosine with nonsense above which a text is read a second time, with capitals."""
CLEARER = 0.2
"""The fall in its cosine with nonsense for which a text's reading with capitals is kept."""

Encode = Callable[[str, Sequence[str]], Floats]
"""A function that runs the named sentence model on texts, in this process or in another."""
_VARIANT = re.compile(rf"\b({'|'.join(map(re.escape, examples.VARIANTS))})(?=s?\b)")


def readable(text: str) -> str:
    """Return a text as the sentence model reads it best: in lower case, on one line, and in words that it knows."""
    return _VARIANT.sub(lambda found: examples.VARIANTS[found[1]], " ".join(text.lower().split()))


@dataclass(frozen=True, eq=False)
class NameVectors:
    """The vectors that one sentence model gave some texts. They are kept in float16, so saving changes no answer."""

    model: str
    by_text: Mapping[str, Floats] = field(default_factory=dict, repr=False)

    def of(self, texts: Iterable[str]) -> Floats:
        """Return the stored unit vector of each text, as a row."""
        return np.array([self.by_text[readable(text)] for text in texts], np.float32)

    @cached_property
    def nonsense(self) -> Floats:
        """The direction near which the sentence model puts nonsense, and every word that it does not know."""
        mean = self.of(examples.NONSENSE).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    def embed(self, texts: Sequence[str], encode: Encode) -> Floats:
        """Run the sentence model on any texts, and return a unit vector for each.

        The model knows most words best in lower case, but a German noun only with its capital. So a text that it
        makes little of is read again with capitals, and that reading is kept if it is clearly less like nonsense.
        """
        lower = list(map(readable, texts))
        vectors = encode(self.model, lower)
        if len(unclear := np.flatnonzero(vectors @ self.nonsense > UNCLEAR)):
            again = encode(self.model, [lower[place].title() for place in unclear])
            clearer = (vectors[unclear] - again) @ self.nonsense > CLEARER
            vectors[unclear[clearer]] = again[clearer]
        return vectors

    def covering(self, schema: Schema, encode: Encode) -> "NameVectors":
        """Return vectors that also cover a schema's names and the examples. If they already do, no model runs."""
        texts = [*schema.taxonomy.names, *examples.SENSITIVE_ATTRIBUTES, *examples.HARMLESS_ATTRIBUTES]
        for attribute in schema.attributes:
            texts += [attribute_label(attribute), *attribute.values]
        begun = self._with(examples.NONSENSE, partial(encode, self.model))
        return begun._with(texts, partial(begun.embed, encode=encode))

    def _with(self, texts: Iterable[str], embed: Callable[[Sequence[str]], Floats]) -> "NameVectors":
        # Texts of one length go together, since they are quickest to embed so.
        missing = sorted(set(map(readable, texts)) - self.by_text.keys(), key=lambda text: (len(text), text))
        if not missing:
            return self
        added = dict(zip(missing, embed(missing).astype(np.float16), strict=True))
        return NameVectors(self.model, {**self.by_text, **added})

    @classmethod
    def load(cls, folder: Path, model: str) -> "NameVectors":
        """Read what a coordinator's folder holds of this model's vectors. A lost or damaged file holds none."""
        try:
            with np.load(folder / VECTORS_FILE) as saved:
                made_by, *texts = saved["lines"].tobytes().decode().split("\n")
                return cls(
                    model, dict(zip(texts, saved["vectors"], strict=True)) if made_by == pinned(model) else {}
                )
        except (OSError, EOFError, KeyError, ValueError, BadZipFile):
            return cls(model)

    def save(self, folder: Path) -> None:
        """Write the vectors to their file in a coordinator's folder, replacing any that is there."""
        lines = np.frombuffer("\n".join([pinned(self.model), *self.by_text]).encode(), np.uint8)
        with replacing(folder / VECTORS_FILE) as draft:
            np.savez(draft, lines=lines, vectors=np.array(list(self.by_text.values())))
