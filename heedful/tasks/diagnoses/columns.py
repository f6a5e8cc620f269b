"""The columns of clinical tables, and what else they are called."""

from functools import partial

from heedful.features.icd import built_in_catalogue
from heedful.tables.glossary import Column, Kind
from heedful.tables.table import TableSpec
from heedful.tasks.columns import glossary_of

# A format's table of names and parents for codes that are not ICD. Unlike `ontology`, it keeps the built-in graph.
CONCEPTS = "concepts"
DEATH_FLAG = r"((in_?)?hosp(ital)?_?)?(died|dead|death|deceased|expired?|mortality)(_?(flag|ind|in_?hosp(ital)?))?"


def is_icd_code(code: str) -> bool:
    return built_in_catalogue().lists(code)


COLUMNS = {
    "patient_id": Column(
        Kind.PERSON_ID,
        synonyms=(
            r"(patient|pat|pt|subject|person|member|bene(ficiary)?)_?(id|nbr|num(ber)?|no|key)?|mrn",
            r".*(patient|member).*",
        ),
    ),
    "visit_id": Column(
        Kind.GROUP_ID, lookalike=r"(encounter|admission|hadm|stay|claim|clm|visit(_occurrence)?)_?(id|no|nbr|number)"
    ),
    "code": Column(
        Kind.CODE,
        lookalike=r"(icd|dx|diag)[a-z0-9]*_?(code|cd)s?|icd_?(9|10)?|dx|diag(nos[ie]s)?|codes|(icd|dx|diag|.*dgns)[a-z_]*\d+",
        synonyms=(
            r"(icd|dx|diag)[a-z0-9]*_?(code|cd)|icd(9|10)?|dx|diag(nosis)?",
            r"(icd|dx|diag|.*dgns)[a-z_]*\d+",
            r".*code",
        ),
        is_listed=is_icd_code,
    ),
    "system": Column(
        Kind.VALUE,
        alias=r"icd_?ver(sion)?|cod(e|ing)_?system",
        lookalike=r"(code|dx|diag(nosis)?)_?(type|version)|vocabulary(_?id)?|.*(vrsn|version)_?(cd|code)",
    ),
    "outcome": Column(synonyms=(r"label|event|task|name",)),
    "value": Column(Kind.VALUE, synonyms=(r"label|target|y|flag|boolean_value",)),
    "parent": Column(Kind.VALUE),
    "admitted": Column(Kind.VALUE),
    "discharged": Column(Kind.VALUE),
    "ending": Column(
        alias=r"(discharge_?)?disposition|discharge_?(status|location|destination)|discharged?_?to",
        lookalike=rf".*(dispos|disch.*(status|stus)).*|outcome|{DEATH_FLAG}",
    ),
    "start": Column(Kind.VALUE, alias=r"start_?date", lookalike=r".*(start|begin).*"),
    "end": Column(Kind.VALUE, alias=r"end_?date", lookalike=r"(.*_)?(end|stop|until)(_.*)?"),
    "died": Column(Kind.VALUE, alias=r"death_?date|date_?of_?death|dod", lookalike=r".*(death|died|deceased).*"),
    # In published layouts.
    "subject_id": Column(Kind.PERSON_ID),
    "person_id": Column(Kind.PERSON_ID),
    "hadm_id": Column(Kind.OPTIONAL_ID),
    "visit_occurrence_id": Column(Kind.OPTIONAL_ID),
    "icd_version": Column(Kind.ID),
    "deathtime": Column(Kind.VALUE),
    "dod": Column(Kind.VALUE),
}
clinical_table = partial(TableSpec, glossary=glossary_of(COLUMNS))
