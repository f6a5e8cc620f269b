"""A cache for functions of text that a caller chose, and that may therefore be long."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
CHARACTERS_AN_ENTRY = 25


def text_cache(function: F, entries: int) -> F:
    characters = 0

    @lru_cache(entries)
    def cached(*texts: Any) -> Any:
        nonlocal characters
        characters += sum(len(text) for text in texts if isinstance(text, str))
        if characters > CHARACTERS_AN_ENTRY * entries:
            cached.cache_clear()
            characters = 0
        return function(*texts)

    return cast(F, cached)
