"""What is done to the cells of every table, whatever kind of file they came from."""

import ast
import html
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from heedful.tables.glossary import Glossary, Kind
from heedful.tables.limits import MAX_CELL, MAX_ID
from heedful.tables.table import MISSING, Table, without_empty_rows

IDS = {Kind.ID, Kind.OPTIONAL_ID, Kind.SHARED_ID, Kind.PERSON_ID, Kind.GROUP_ID}
NEVER_WORDS = {Kind.VALUE, Kind.TIME, Kind.FLAG, Kind.OPTIONAL_ID, Kind.GROUP_ID}
MAYBE_MISSING = (
    *MISSING,
    *("none", "nil", "(null)", "<null>", "(blank)", "undefined", "unknown", "unk", "missing", "n.a.", "not available"),
    *("anonymous", "guest", "#value!", "#ref!", "-", "--", "."),
)
NUMBERS_OF_NOBODY = ("0", "-1")
MIN_ROWS_OF_NOBODY, ROWS_OF_NOBODY_ALONE = 10, 1_000
ROUNDED = r"\d(?:[.,]\d+)?[eE]\+\d\d"

INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
ENTITY = r"&(?:amp|lt|gt|quot|apos|nbsp|[A-Za-z](?:acute|grave|uml|tilde|circ|cedil)|#\d{1,6}|#[xX][0-9A-Fa-f]{1,5});"
WRAPPED = r"""^(?:b?['"]|=(?:T\()?"|\[['"])"""
# pandas saves 105 as 105.0 once a column has a gap. 1.000 may be a thousand, and is left alone.
DECIMAL_ID = r"^(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})$"
PLAIN_ID = re.compile(r"[\w:-]*")


def in_any_case(words: tuple[str, ...]) -> list[str]:
    return [spelling for word in words for spelling in {word, word.upper(), word.title(), word.capitalize()}] + [
        "NaN",
        "NaT",
    ]


WORDS_FOR_MISSING, IDS_OF_NOBODY = in_any_case(MISSING), in_any_case(MAYBE_MISSING)
WORDS_FOR_NO_CODE = [word for word in WORDS_FOR_MISSING if word.lower() != "na"]  # which may be sodium


def plain_text(cell: str) -> str:
    """Without what Python writes round bytes, or an export adds so that a spreadsheet keeps zeros."""
    if re.fullmatch(r"""b'(?:[^'\\]|\\.)*'|b"(?:[^"\\]|\\.)*\"""", cell):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(cell).decode().strip()
    return re.sub(r'^=(?:"([^"]*)"|T\("([^"]*)"\))$', r"\1\2", cell).strip()


def plain_prose(cell: str) -> str:
    return re.sub(ENTITY, lambda entity: html.unescape(entity[0]), plain_text(cell)).strip()


def plain_value(cell: str) -> str:
    """Also without quotes, or the apostrophe that keeps a spreadsheet's cell text."""
    cell = plain_text(cell.strip(INVISIBLE))
    return re.sub(r"""^(?:'([^']*)'|"([^"]*)"|'([^']*[\d=+@-][^']*))$""", r"\1\2\3", cell).strip()


def plain_code(cell: str) -> str:
    """Also without the brackets of a list of one."""
    return plain_value(re.sub(r"""^\[('[^']*'|"[^"]*")\]$""", r"\1", cell))


def plain_id(cell: str) -> str:
    return cell if PLAIN_ID.fullmatch(cell) else re.sub(DECIMAL_ID, r"\1", plain_code(cell))


def rewritten(cells: pd.Series, pattern: str, rewrite: Callable[[str], str]) -> pd.Series:
    """Only the distinct cells that hold the pattern pass through Python."""
    if not (found := cells.str.contains(pattern)).any():
        return cells
    return cells.mask(found, cells[found].map({cell: rewrite(cell) for cell in cells[found].unique()}))


class CellCleaner:
    """For the chunks of one file, in order."""

    def __init__(self, glossary: Glossary, row_id: str | None = None) -> None:
        self.glossary, self.row_id = glossary, row_id
        self.nobody: dict[str, set[str]] = defaultdict(set)

    def __call__(self, table: Table) -> Table:
        frame = pd.DataFrame({name: self.column(table, name) for name in table.frame}, index=table.frame.index)
        return replace(table, frame=frame if self.row_id and self.row_id not in frame else without_empty_rows(frame))

    def column(self, table: Table, name: str) -> pd.Series:
        cells, kind = table[name], self.glossary[name].kind
        is_id, is_code = kind in IDS, kind is Kind.CODE
        lengths, limit = cells.str.len(), MAX_ID if is_id or is_code else MAX_CELL
        table.refuse(lengths > limit, name, f"has more than {limit:,} characters. Is a quote left open above it?")
        if kind is Kind.PROSE:
            cells = rewritten(cells, f"{WRAPPED}|{ENTITY}", plain_prose)
        elif is_id:
            cells = rewritten(cells, rf"{WRAPPED}|[.,]0+$|[{INVISIBLE}]", plain_id)
        else:
            cells = rewritten(cells, f"{WRAPPED}|[{INVISIBLE}]", plain_code if is_code else plain_value)
        if (is_id or is_code) and cells.str.contains("+", regex=False).any():
            problem = "is like 1.23E+11, so its last digits are lost. Export it again as text."
            table.refuse(cells.str.fullmatch(ROUNDED), name, problem)
        missing = WORDS_FOR_MISSING if kind in NEVER_WORDS else WORDS_FOR_NO_CODE if is_code else ["\\N"]
        if kind in (Kind.PERSON_ID, Kind.SHARED_ID):
            self.nobody[name] |= ids_of_nobody(cells) | (numbers_of_nobody(cells) if kind is Kind.PERSON_ID else set())
        elif kind is Kind.GROUP_ID:
            people = next((table[other] for other in table.frame if self.glossary[other].kind is Kind.PERSON_ID), None)
            self.nobody[name] |= {*IDS_OF_NOBODY, "-1", *["0"] * (people is not None and is_zero_shared(cells, people))}
        missing = [*missing, *self.nobody[name]]
        return cells.mask(is_missing, "") if (is_missing := cells.isin(missing)).any() else cells


def ids_of_nobody(ids: pd.Series) -> set[str]:
    """A user may be called NA, but not one who has far more rows than the others."""
    is_word = ids.isin(IDS_OF_NOBODY)
    words = ids[is_word & (ids != "")].value_counts()
    if (words := words[words >= MIN_ROWS_OF_NOBODY]).empty:
        return set()
    others = ids[~is_word].value_counts()
    return set(
        words.index[words > (min(2 * others.max(), 10 * others.mean()) if len(others) else ROWS_OF_NOBODY_ALONE)]
    )


def numbers_of_nobody(ids: pd.Series) -> set[str]:
    """Ids often start at 0, so it takes more to doubt these than a word."""
    if (is_number := ids.isin(NUMBERS_OF_NOBODY)).sum() < max(MIN_ROWS_OF_NOBODY, len(ids) / 10):
        return set()
    numbers, others = ids[is_number].value_counts(), ids[~is_number & (ids != "")].value_counts()
    return set(numbers.index[numbers > 10 * others.max()]) if len(others) >= MIN_ROWS_OF_NOBODY else set()


def is_zero_shared(ids: pd.Series, people: pd.Series) -> bool:
    """Whether many people have the id 0, where the other ids each belong to one. Groups may be numbered from 0."""
    if (is_zero := ids == "0").sum() < MIN_ROWS_OF_NOBODY or people[is_zero].nunique() < 2:
        return False
    others = ~is_zero & (ids != "")
    return bool((people[others].groupby(ids[others]).transform("nunique") == 1).mean() > 0.9)
