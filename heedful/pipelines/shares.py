"""A share as a user types it."""

import re


def share_in(text: str) -> float | None:
    """0.1 for `10%`. None for any other kind of text, and for more than 100%."""
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", text)
    return float(found[1]) / 100 if found and float(found[1]) <= 100 else None
