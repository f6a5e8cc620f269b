"""Words in any script, with their places in the text."""

import re
import unicodedata
from itertools import islice
from typing import Any

import regex

from heedful.features.caching import text_cache

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
# Scripts that are written without spaces give one word a character. "n't" stands alone so that negation is one word.
WORD = regex.compile(
    rf"[{UNSPACED}]\p{{M}}*|[nN]['\u2019][tT]\b|{LETTER}+?(?=[nN]['\u2019][tT]\b)|{LETTER}+|\p{{Extended_Pictographic}}",
    regex.VERSION1,
)
ASCII_WORD, NEGATION = re.compile(r"[A-Za-z0-9]+"), re.compile(r"n't\b")
BLANKS = bytes(ord("'") if chr(n) == "Q" else n if chr(n).isalnum() else ord(" ") for n in range(256))


def fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().replace("\u2019", "'")


folded = text_cache(fold, 100_000)


def words_of(text: str, limit: int | None = None) -> list[str]:
    return ascii_words(text)[:limit] if text.isascii() else any_words(text, limit)


def any_words(text: str, limit: int | None = None) -> list[str]:
    return [folded(word) for word in WORD.findall(text)[:limit]]


def ascii_words(text: str) -> list[str]:
    """The same words, ten times faster. Q carries the apostrophe of "n't" past the step that blanks the others."""
    text = text.lower()
    text = NEGATION.sub(" nQt ", text) if "n't" in text else text
    return text.encode().translate(BLANKS).decode().split()


def spans_of(text: str, limit: int | None = None) -> list[tuple[int, int]]:
    """Where each of `words_of(text)` starts and ends, in characters."""
    pattern: Any = ASCII_WORD if text.isascii() and "'" not in text else WORD
    return [match.span() for match in islice(pattern.finditer(text), limit)]
