"""Numbers as people write them. Whether a comma marks decimals is decided by the whole column."""

from collections import Counter

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.ragged import Floats

# How many of a column's cells show each habit. The styles of its chunks add up to the column's.
Style = Counter[str]

COMMA_GROUPS = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+"
POINT_GROUPS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+"
SPACED_GROUPS = "[+-]?[1-9]\\d{0,2}(?:[ '\u00a0\u202f]\\d{3})+(?:[.,]\\d+)?"
EXPONENT = r"(?:[eE][+-]?\d+)?"
# The minus sign, and full-width signs and digits. NFKC would also turn 10\u00b2 into 102.
PLAIN_FORMS = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}


def number_style(cells: pd.Series) -> Style:
    marked = plain_digits(cells[cells.str.contains("[.,\uff0e\uff0c]")])
    with_comma, with_point = (marked[marked.str.fullmatch(rf"[+-]?\d*{mark}\d+{EXPONENT}")] for mark in (",", r"\."))
    style = Style(
        commas=marked.str.fullmatch(r"[+-]?[\d.]*,[\d.,]+" + EXPONENT).sum(),
        decimal_commas=(~with_comma.str.fullmatch(COMMA_GROUPS)).sum(),
        decimal_points=(~with_point.str.fullmatch(POINT_GROUPS)).sum(),
    )
    style["decimal_commas"] += marked.str.fullmatch(rf"{POINT_GROUPS}(?:,\d+|\.\d{{3}})").sum()
    style["decimal_points"] += marked.str.fullmatch(rf"{COMMA_GROUPS}(?:\.\d+|,\d{{3}})").sum()
    return style


def check_number_style(style: Style, where: str) -> None:
    if style["commas"] and bool(style["decimal_commas"]) == bool(style["decimal_points"]):
        raise UserError(f"{where} has a comma that could mark decimals or thousands. Write numbers like 1234.5.")


def numbers_of(cells: pd.Series, style: Style) -> Floats:
    """NaN for a cell that is not a finite number."""
    text = plain_digits(cells)
    if style["decimal_commas"] and not style["decimal_points"]:
        text = text.mask(text.str.fullmatch(rf"{POINT_GROUPS}(?:,\d+)?"), text.str.replace(".", ""))
        text = text.str.replace(",", ".")
    elif style["commas"]:
        text = text.mask(text.str.fullmatch(rf"{COMMA_GROUPS}(?:\.\d+)?"), text.str.replace(",", ""))
    values = pd.to_numeric(text, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def plain_digits(cells: pd.Series) -> pd.Series:
    text = cells.where(is_plain := cells.str.isascii(), cells[~is_plain].str.translate(PLAIN_FORMS))
    return text.mask(text.str.fullmatch(SPACED_GROUPS), text.str.replace("[ '\u00a0\u202f]", "", regex=True))
