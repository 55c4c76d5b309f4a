"""The vectors of a schema's names, and the file that saves embedding them again."""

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
from horoball_server.meaning import examples

VECTORS_FILE = "name_vectors.npz"
TEXTS_AT_ONCE = 128
"""About a second's work, which is how long a search can have to wait behind a new schema."""
# Cosines with nonsense. Tuned on benchmarks/translated_shop.txt and on thirty everyday German nouns.
UNCLEAR = 0.6
CLEARER = 0.2
Encode = Callable[[str, Sequence[str]], Floats]
"""`sentence_model.encode`, here or in another process."""
_VARIANT = re.compile(rf"\b({'|'.join(map(re.escape, examples.VARIANTS))})(?=s?\b)")


def readable(text: str) -> str:
    """Return a text as the model reads it best: in lower case, on one line, and in words that it knows."""
    return _VARIANT.sub(lambda found: examples.VARIANTS[found[1]], " ".join(text.lower().split()))


@dataclass(frozen=True, eq=False)
class NameVectors:
    """What one model made of some texts. Vectors are kept in float16, so that saving them changes no answer."""

    model: str
    by_text: Mapping[str, Floats] = field(default_factory=dict, repr=False)

    def of(self, texts: Iterable[str]) -> Floats:
        """Return a unit vector for each text, as a row."""
        return np.array([self.by_text[readable(text)] for text in texts], np.float32)

    @cached_property
    def nonsense(self) -> Floats:
        """The direction near which the model puts nonsense, and every word that it does not know."""
        mean = self.of(examples.NONSENSE).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    def embed(self, texts: Sequence[str], encode: Encode) -> Floats:
        """Return a unit vector for each of any texts.

        The model knows most words best in lower case, but a German noun only with its capital. So a text that it
        makes little of is read again with capitals, and that reading is kept if it is clearly less like nonsense.
        """
        lower = list(map(readable, texts))
        vectors = encode(self.model, lower)
        if len(unclear := np.flatnonzero(vectors @ self.nonsense > UNCLEAR)):
            again = encode(self.model, [lower[one].title() for one in unclear])
            clearer = (vectors[unclear] - again) @ self.nonsense > CLEARER
            vectors[unclear[clearer]] = again[clearer]
        return vectors

    def covering(self, schema: Schema, encode: Encode) -> "NameVectors":
        """Add what is missing of the schema's names and the examples. If nothing is, `encode` is not called."""
        texts = [*schema.taxonomy.names, *examples.SENSITIVE_ATTRIBUTES, *examples.HARMLESS_ATTRIBUTES]
        texts += [text for one in schema.attributes for text in (attribute_label(one), *one.values)]
        begun = self._with(examples.NONSENSE, partial(encode, self.model))
        return begun._with(texts, partial(begun.embed, encode=encode))

    def _with(self, texts: Iterable[str], embed: Callable[[Sequence[str]], Floats]) -> "NameVectors":
        # A batch is padded to its longest text, so texts of one length go together.
        missing = sorted(set(map(readable, texts)) - self.by_text.keys(), key=lambda text: (len(text), text))
        if not missing:
            return self
        by_text = dict(self.by_text)
        for start in range(0, len(missing), TEXTS_AT_ONCE):
            batch = missing[start : start + TEXTS_AT_ONCE]
            by_text.update(zip(batch, embed(batch).astype(np.float16), strict=True))
        return NameVectors(self.model, by_text)

    @classmethod
    def load(cls, folder: Path, model: str) -> "NameVectors":
        """Read what a coordinator's folder holds of this model's vectors. A lost or damaged file holds none."""
        try:
            with np.load(folder / VECTORS_FILE) as saved:
                made_by, *texts = saved["lines"].tobytes().decode().split("\n")
                return cls(model, dict(zip(texts, saved["vectors"], strict=True)) if made_by == model else {})
        except (OSError, EOFError, KeyError, ValueError, BadZipFile):
            return cls(model)

    def save(self, folder: Path) -> None:
        lines = np.frombuffer("\n".join([self.model, *self.by_text]).encode(), np.uint8)
        with replacing(folder / VECTORS_FILE) as draft:
            np.savez(draft, lines=lines, vectors=np.array(list(self.by_text.values())))
