"""A text as the classifier sees it: its embedding, and its character n-grams beside that."""

import re
import textwrap
from collections.abc import Sequence

import numpy as np

from evomesh.embeddings.vectors import Array

NGRAM_SIZE = 512
NGRAM_SHARE = 0.25  # of the similarity of two texts
PASSAGE_CHARACTERS = 1000  # a small embedder reads no more at once
LONGEST_TEXT = 32_000
MOST_SENTENCES = 32
_SCALES = np.sqrt([1 - NGRAM_SHARE, NGRAM_SHARE]).astype(np.float32)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s|(?<=[\u3002\uff01\uff1f])|\n")


def passages(text: str) -> list[str]:
    """Cuts a text into pieces that an embedder reads whole."""
    if len(text) <= PASSAGE_CHARACTERS:
        return [text]
    return textwrap.wrap(text[:LONGEST_TEXT], PASSAGE_CHARACTERS) or [text[:PASSAGE_CHARACTERS]]


def sentences(text: str) -> list[str]:
    """Gives a text's sentences and lines, or none if it has only one."""
    found = dict.fromkeys(one.strip() for one in _SENTENCE_END.split(text[:LONGEST_TEXT]))
    worded = [one for one in found if any(map(str.isalpha, one))]
    size = -(-len(worded) // MOST_SENTENCES)  # of a long text, several go together
    return (
        [" ".join(worded[n : n + size]) for n in range(0, len(worded), size)] if worded[1:] else []
    )


def ngrams(texts: Sequence[str]) -> Array:
    """Hashes each text's character n-grams into a row of length 1."""
    from evomesh_memory.scientific import HashingVectorizer

    hasher = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), n_features=NGRAM_SIZE, norm=None, dtype=np.float32
    )
    rows: Array = hasher.transform([text[:LONGEST_TEXT] for text in texts]).toarray()
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return rows


def joined(vectors: Array, grams: Array) -> Array:
    """Joins both kinds of feature into rows whose dot product is the similarity of two texts."""
    rows = np.concatenate((vectors, grams), axis=-1, dtype=np.float32)
    rows *= np.repeat(_SCALES, (vectors.shape[-1], grams.shape[-1]))
    return rows
