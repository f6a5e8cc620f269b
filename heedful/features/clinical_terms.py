"""How clinicians' words and abbreviations differ from the names of codes."""

from functools import cache
from pathlib import Path

from heedful.features.search import Phrasing, Terminology

TERMS = Path(__file__).parent / "data" / "clinical_terms.txt"
ASIDES = (
    r"\([^()]*\)|\[[^\]]*\]",
    r"\bwithout\b[^,]*",
    r"\bnot (stated|specified) as [^,]*",
    r"\b(site )?not (elsewhere classified|otherwise specified|specified)\b",
    r"\bunspecified (organism|site|type)\b|\borganism unspecified\b",
    r"\b(unspecified|nos|mellitus|stage|of|the|and|or)\b",
)
# British spellings, and the numerals that only their place tells from letters.
SPELLINGS = (
    ("[ao]e", "e"),
    (r"(\pL{3})our", r"\1or"),
    (r"\b(type|stage|grade) i\b", r"\1 1"),
    (r"\b(type|stage|grade) v\b", r"\1 5"),
)


@cache
def clinical_terminology() -> Terminology:
    phrasings = dict[str, tuple[Phrasing, ...]]()
    for line in TERMS.read_text(encoding="utf-8").splitlines()[1:]:
        head, _, related = line.partition(" ~ ")
        terms, _, same = head.partition(" = ")
        ways = [
            Phrasing(text, is_same) for part, is_same in ((same, True), (related, False)) for text in part.split(" | ")
        ]
        phrasings |= dict.fromkeys(terms.split(", "), tuple(way for way in ways if way.text))
    return Terminology("|".join(ASIDES), SPELLINGS, phrasings, namesakes_differ=False)
