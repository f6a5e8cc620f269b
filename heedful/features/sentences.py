"""Where a text's sentences are, in prose, in clinical notes and in scripts without spaces."""

import re
from collections.abc import Iterator

LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
CLOSING = "\"')\\]\u201d\u2019\u300d\uff09"
END = re.compile(rf"(?<![.!?])(?:[.!?\u2026\u061f\u0964]++[{CLOSING}]*+(?=\s)|[\u3002\uff01\uff1f]++[{CLOSING}]*+)")
LAST_WORD, NEXT_LETTER = re.compile(r"[\w./]*$"), re.compile(r"\W{0,20}(\w?)")
LONGEST_ABBREVIATION = 12
# These never end a sentence, and the others do only before a capital.
TITLES = re.compile(r"drs?|mrs?|ms|prof|st|pts?|vs|e\.g|i\.e|cf|figs?|eq|approx|al|[^\W\d_]")
ABBREVIATIONS = re.compile(
    r"(?:[a-z]{1,2}[./])+[a-z]|(?:cap|hr|med|mo|no|tab|wk|yr)s?|[dfhrst]x|abd|abx|adm|appt|bilat|bid|cont|dept|etc|ext"
    r"|inc|inj|lt|ltd|max|mcg|mg|min|ml|neg|po|pos|prn|qd|qid|resp|rt|sec|sig|temp|tid|vol|wt|yo"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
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
    if TITLES.fullmatch(word) or is_list_number:
        return False
    if ABBREVIATIONS.fullmatch(word):
        return NEXT_LETTER.match(text, dot + 1)[1].isupper()  # type: ignore[index]
    return True
