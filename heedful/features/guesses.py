"""Guesses at what a user's columns and files are. Only an alias is acted on; the others go into messages."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

RECBOLE_TYPE = r":(?:token|float)(?:_seq)?$"
DEATH_FLAG = r"((in_?)?hosp(ital)?_?)?(died|dead|death|deceased|expired?|mortality)(_?(flag|ind|in_?hosp(ital)?))?"
# Other names that can only mean one of our columns.
ALIASES = {
    "time": r"time_?stamp|date_?time|date|ts|event_?(time(stamp)?|date)",
    "clicked": r"click|is_?click(ed)?",
    "system": r"icd_?ver(sion)?|cod(e|ing)_?system",
    "ending": r"(discharge_?)?disposition|discharge_?(status|location|destination)|discharged?_?to",
    "died": r"death_?date|date_?of_?death|dod",
    "start": r"start_?date",
    "end": r"end_?date",
}
# What an optional column is likely to be called. These are stricter than SYNONYMS, as it may well be absent.
LOOKALIKES = {
    "time": r".*(?<!up)(?<!candi)(date|time(_?stamp)?|_dt|_at|_ts)|(date|time).*",
    "clicked": r"label|target|y|clicks|has_?clicked",
    "item_id": r"(item|product|movie|article|news|book|song|track|business)s?_?(id|no|key|code)?|sku|asin|isbn|iid",
    "code": r"(icd|dx|diag)[a-z0-9]*_?(code|cd)s?|icd_?(9|10)?|dx|diag(nos[ie]s)?|codes|(icd|dx|diag|.*dgns)[a-z_]*\d+",
    "system": r"(code|dx|diag(nosis)?)_?(type|version)|vocabulary(_?id)?|.*(vrsn|version)_?(cd|code)",
    "visit_id": r"(encounter|admission|hadm|stay|claim|clm|visit(_occurrence)?)_?(id|no|nbr|number)",
    "impression_id": r"(session|request|slate)_?id",
    "ending": rf".*(dispos|disch.*(status|stus)).*|outcome|{DEATH_FLAG}",
    "died": r".*(death|died|deceased).*",
    "start": r".*(start|begin).*",
    "end": r"(.*_)?(end|stop|until)(_.*)?",
    "title": r"name|headline|.*_(title|name)",
    "name": r"description|label|.*_name",
    "image": r"(image|img|picture|photo)(_?(path|file(name)?))?",
    "vector": r"embeddings?|features|vectors?",
    "text": r"mention|surface_?form",
}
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
    "recbole": r".*\.inter",
}


def guess_key(name: object) -> str:
    return re.sub(r"[\s.-]+", "_", re.sub(RECBOLE_TYPE, "", str(name).strip()).casefold())


def aliases_in(header: Sequence[object], ours: str) -> list[int]:
    return [i for i, name in enumerate(header) if ours in ALIASES and re.fullmatch(ALIASES[ours], guess_key(name))]


def likely_columns(wanted: Mapping[str, str], header: Sequence[str], wide: str | None) -> dict[str, str]:
    """`wanted` maps our names to those that were looked for."""
    free, found = {guess_key(name): name for name in header}, {}
    for ours, sought in wanted.items():
        rounds = [[key for key in free if re.fullmatch(pattern, key)] for pattern in SYNONYMS.get(ours, ())]
        close = get_close_matches(sought.casefold(), free, n=1, cutoff=0.75)
        if keys := next(filter(None, [*rounds, close] if sought == ours else [close, *rounds]), None):
            found[ours] = taken_from(free, keys, ours == wide)
    return found


def likely_optional_columns(wanted: Sequence[str], header: Sequence[str], wide: str | None) -> dict[str, str]:
    free, found = {guess_key(name): name for name in header}, {}
    for ours in (name for name in wanted if name in LOOKALIKES):
        pattern = "|".join(filter(None, (ALIASES.get(ours), LOOKALIKES[ours])))
        if keys := [key for key in free if re.fullmatch(pattern, key)] or get_close_matches(ours, free, 1, 0.85):
            found[ours] = taken_from(free, keys, ours == wide)
    return found


def taken_from(free: dict[str, str], keys: list[str], may_be_wide: bool) -> str:
    """The first of these columns, or all of them if they are numbered."""
    is_wide = may_be_wide and all(key[-1].isdigit() for key in keys)
    return ",".join(re.sub(RECBOLE_TYPE, "", free.pop(key)) for key in (keys if is_wide else keys[:1]))


def likely_format_of_header(header: Sequence[str]) -> str | None:
    names = {name.casefold() for name in header}
    return next((format_ for format_, needed in FORMAT_HEADERS.items() if needed <= names), None)


def likely_format_of_path(path: Path) -> str | None:
    below = [path / name for name in (".", "hosp", "metadata") if (path / name).is_dir()]
    names = [path.name.lower(), *(file.name.lower() for folder in below for file in folder.iterdir())]
    return next(
        (format_ for format_, pattern in FORMAT_FILES.items() if any(re.fullmatch(pattern, n) for n in names)), None
    )
