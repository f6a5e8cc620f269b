"""Guesses at what a user's columns and files are. They only ever go into a message."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

# For each of our columns, patterns for other people's, the likeliest first.
SYNONYMS = {
    "patient_id": (
        r"(patient|pat|pt|subject|person|member|bene(ficiary)?)_?(id|nbr|num(ber)?|no|key)?|mrn",
        r".*(patient|member).*",
    ),
    "user_id": (
        r"(user|customer|reviewer|reader|visitor|member|account|client|u)_?(id|name|no|key)?",
        r".*(user|customer).*",
    ),
    "item_id": (
        r"(item|product|movie|article|news|book|song|track|business|i)_?(id|no|key|code)?|sku|asin|isbn",
        r".*(item|product).*",
    ),
    "time": (
        r"(disch|end|thru).*(time|date|dt)",
        r"date|timestamp|datetime|ts|day",
        r".*(date|time_?stamp|_time|_dt|_at)",
        r"encounter_?id",
    ),
    "code": (
        r"(icd|dx|diag)[a-z0-9]*_?(code|cd)|icd(9|10)?|dx|diag(nosis)?",
        r"(icd|dx|diag|.*dgns)[a-z_]*\d+",
        r".*code",
    ),
    "rating": (r"stars?|score|overall|grade", r".*rating.*"),
    "text": (r"review(_?(text|body))?|body|comment|content", r".*text.*"),
    "title": (r"name|headline", r".*(title|name).*"),
    "outcome": (r"label|event|task|name",),
    "value": (r"label|target|y|flag|boolean_value",),
    "component": (r"tags?|genres?|category|attribute",),
    "entity_id": (r".*(entity|wikidata).*",),
    "head": (r"subject|source|h|from",),
    "relation": (r"predicate|property|r|type",),
    "tail": (r"object|target|t|to",),
}
FORMAT_HEADERS = {
    "mimic": {"subject_id", "hadm_id"},
    "omop": {"person_id", "condition_concept_id"},
    "meds": {"subject_id", "time", "code"},
    "synpuf": {"desynpuf_id", "clm_id"},
    "movielens": {"userid", "movieid"},
    "amazon": {"asin"},
    "yelp": {"business_id", "stars"},
}
FORMAT_FILES = {
    "mimic": r"diagnoses_icd\..*",
    "omop": r"condition_occurrence\b.*",
    "meds": r"(codes|subject_splits|events)\.parquet|dataset\.json",
    "synpuf": r".*patient_claims.*",
    "mind": r"behaviors\.tsv.*",
    "dkn": r"raw_train\.txt.*",
    "movielens": r"u\.data|movies\.(csv|dat).*|ratings\.dat",
    "amazon": r"meta_.*\.json.*|.*_5\.json.*",
    "yelp": r"yelp_.*",
}


def likely_columns(wanted: Mapping[str, str], header: Sequence[str], wide: str | None) -> dict[str, str]:
    """`wanted` maps our names to those that were looked for. Numbered columns are all named for a wide one."""
    free, found = {re.sub(r"[\s.-]+", "_", name.casefold()): name for name in header}, {}
    for ours, sought in wanted.items():
        rounds = [[key for key in free if re.fullmatch(pattern, key)] for pattern in SYNONYMS.get(ours, ())]
        close = get_close_matches(sought.casefold(), free, n=1, cutoff=0.75)
        if keys := next(filter(None, [*rounds, close] if sought == ours else [close, *rounds]), None):
            is_wide = ours == wide and all(key[-1].isdigit() for key in keys)
            found[ours] = ",".join(free.pop(key) for key in (keys if is_wide else keys[:1]))
    return found


def likely_format_of_header(header: Sequence[str]) -> str | None:
    names = {name.casefold() for name in header}
    return next((format_ for format_, needed in FORMAT_HEADERS.items() if needed <= names), None)


def likely_format_of_path(path: Path) -> str | None:
    below = [path / name for name in (".", "hosp", "metadata") if (path / name).is_dir()]
    names = [path.name.lower(), *(file.name.lower() for folder in below for file in folder.iterdir())]
    return next(
        (format_ for format_, pattern in FORMAT_FILES.items() if any(re.fullmatch(pattern, n) for n in names)), None
    )
