"""Where a text's sentences are, in prose, in clinical notes and in scripts without spaces."""

import re
from collections.abc import Iterator

LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
CLOSING = "\"')\\]\u201d\u2019\u300d\uff09"
END = re.compile(rf"(?<![.!?])(?:[.!?\u2026\u061f\u0964]++[{CLOSING}]*+(?=\s)|[\u3002\uff01\uff1f]++[{CLOSING}]*+)")
LAST_WORD, NEXT_LETTER = re.compile(r"[\w./]*$"), re.compile(r"\W{0,20}(\w?)")
LONGEST_ABBREVIATION = 12
# These never end a sentence, and the others do only before a capital.
TITLES = frozenset(
    [
        "dr",
        "drs",
        "mr",
        "mrs",
        "ms",
        "prof",
        "st",
        "pt",
        "pts",
        "vs",
        "e.g",
        "i.e",
        "cf",
        "fig",
        "figs",
        "eq",
        "approx",
        "al",
    ]
)
ABBREVIATIONS = frozenset(
    [
        "abd",
        "abx",
        "adm",
        "appt",
        "bilat",
        "bid",
        "cap",
        "caps",
        "cont",
        "dept",
        "dx",
        "etc",
        "ext",
        "fx",
        "hr",
        "hrs",
        "hx",
        "inc",
        "inj",
        "lt",
        "ltd",
        "max",
        "mcg",
        "med",
        "meds",
        "mg",
        "min",
        "ml",
        "mo",
        "mos",
        "neg",
        "no",
        "nos",
        "po",
        "pos",
        "prn",
        "qd",
        "qid",
        "resp",
        "rt",
        "rx",
        "sec",
        "sig",
        "sx",
        "tab",
        "tabs",
        "temp",
        "tid",
        "tx",
        "vol",
        "wk",
        "wks",
        "wt",
        "yo",
        "yr",
        "yrs",
        "jan",
        "feb",
        "mar",
        "apr",
        "jun",
        "jul",
        "aug",
        "sep",
        "sept",
        "oct",
        "nov",
        "dec",
    ]
)


def sentence_ends(text: str) -> Iterator[int]:
    """A line break always ends a sentence."""
    for line in LINE.finditer(text):
        start = line.start()
        for end in END.finditer(text, start, line.end()):
            if end[0] != "." or is_full_stop(text, start, end.start()):
                yield (start := end.end())
        yield line.end()


def is_full_stop(text: str, start: int, dot: int) -> bool:
    before = text[max(start, dot - LONGEST_ABBREVIATION) : dot]
    word = LAST_WORD.search(before)[0].lower()  # type: ignore[index]
    is_list_number = dot - start <= LONGEST_ABBREVIATION and len(word) < 3 and before.strip().isdigit()
    if word in TITLES or is_list_number or (len(word) == 1 and word.isalpha()):
        return False
    if word in ABBREVIATIONS or re.fullmatch(r"(?:[a-z]{1,2}[./])+[a-z]", word):
        return NEXT_LETTER.match(text, dot + 1)[1].isupper()  # type: ignore[index]
    return True
