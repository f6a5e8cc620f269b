"""Pretrained word vectors, from a GloVe or word2vec text file or from a Hugging Face model's token table."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heedful.errors import UserError
from heedful.features.pretrained import from_pretrained
from heedful.features.reduction import principal_axes
from heedful.features.text import WORD, folded
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats
from heedful.tables.files import opened

COMMON_WORDS = 50_000
MAX_PIECES = 8


class WordVectors(NamedTuple):
    words: Vocabulary
    vectors: Floats
    digest: str  # from before the reduction, whose last bits depend on the machine


def read_word_vectors(source: str, wanted: Collection[str], width: int) -> WordVectors:
    """The wanted words and the source's commonest, which later texts may hold, reduced to `width` numbers each."""
    is_file = Path(source).is_file() or Path(source).suffix in (".txt", ".vec", ".gz", ".zip", ".bin")
    found = from_text_file(Path(source), wanted) if is_file else from_token_table(source, wanted)
    if not any(word in found for word in wanted):
        raise UserError(f"word_vectors={source} has none of the words in the data.")
    vectors = np.array(list(found.values()), dtype=np.float32)
    digest = hashlib.sha256(" ".join(found).encode() + vectors.tobytes()).hexdigest()
    return WordVectors(Vocabulary(found), principal_axes(vectors, width)(vectors), digest)


def from_text_file(path: Path, wanted: Collection[str]) -> dict[str, Floats]:
    """These files run to gigabytes, so they are streamed. Both formats list the commonest words first."""
    found: dict[str, Floats] = {}
    width = 0
    with opened(path) as file:
        for number, line in enumerate(io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"), 1):
            spelling, *rest = line.split(maxsplit=1) or [""]
            word = folded(spelling)
            if word in found or not rest or (width and word not in wanted and number > COMMON_WORDS):
                continue
            cells = rest[0].split()
            is_header = number == 1 and len(cells) == 1 and spelling.isdigit()
            if is_header or 0 < width < len(cells):  # the second is a phrase with a space in it
                continue
            width = width or len(cells)
            vector = parse_vector(cells)
            if vector is None or len(vector) != width:
                raise UserError(
                    f"{path}, line {number} is not a word followed by {width} numbers. word_vectors takes GloVe's or "
                    "word2vec's text format, not the binary one."
                )
            if WORD.fullmatch(word):
                found[word] = vector
    return found


def parse_vector(cells: list[str]) -> Floats | None:
    try:
        vector = np.array(cells, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def from_token_table(source: str, wanted: Collection[str]) -> dict[str, Floats]:
    """A word's vector is the mean of its pieces' input embeddings."""
    tokenizer = from_pretrained("AutoTokenizer", source, "word_vectors")
    table = from_pretrained("AutoModel", source, "word_vectors").get_input_embeddings().weight.detach().float().numpy()
    tokens = tokenizer.batch_decode([[token] for token in range(min(len(tokenizer), COMMON_WORDS))])
    words = sorted({*wanted, *(folded(token.strip()) for token in tokens if WORD.fullmatch(token.strip()))})
    pieces = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    return {
        word: table[rows[:MAX_PIECES]].mean(0)
        for word, rows in zip(words, pieces, strict=True)
        if rows and tokenizer.unk_token_id not in rows
    }
