"""OMOP's VISIT_OCCURRENCE: which visits are hospital stays, and how each ended."""

import pandas as pd

from heedful.features.privacy import MIN_PATIENTS
from heedful.tables.reader import Folder
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.diagnoses.formats.clinical import TRANSFERRED, Wanted, as_dates, is_death
from heedful.tasks.diagnoses.formats.omop_vocabulary import NO_CONCEPT, descendants_of, read_or_empty

# Version 5.4 renamed these.
RENAMED = {
    "discharge_to_concept_id": "discharged_to_concept_id",
    "discharge_to_source_value": "discharged_to_source_value",
    "admitting_source_concept_id": "admitted_from_concept_id",
}
CLOCKS = {"admitted": "visit_start_datetime", "discharged": "visit_end_datetime"}
VISITS = clinical_table(
    "visit_occurrence",
    ("visit_occurrence_id", "person_id", "visit_concept_id", "visit_start_date", "visit_end_date"),
    (*RENAMED, *RENAMED.values(), *CLOCKS.values()),
)
# Inpatient visit, emergency and inpatient visit, inpatient hospital, intensive care, critical care, acute hospital.
ACUTE_CARE = ("9201", "262", "8717", "32037", "581379", "38004279")
# SNOMED's "patient died" and "dead", and UB-04's "expired", "expired at home" and "to a short-term hospital".
ENDINGS = dict.fromkeys(("4216643", "434489", "32218", "32221"), "died")
ENDINGS |= dict.fromkeys((*ACUTE_CARE, "32211"), "transferred")
# Home, a home visit, a skilled or other nursing facility, a hospice, rehabilitation, and leaving against advice.
DISCHARGES = ("8536", "581476", "32210", "8863", "8676", "8546", "8920", "4021968")
CONCEPTS_NAMED = 5


def read_visits(folder: Folder, wanted: Wanted) -> pd.DataFrame:
    table = read_or_empty(folder, VISITS)
    table.indexed_by("visit_occurrence_id")
    frame = table.frame.reset_index(drop=True).assign(
        start=wanted.seconds(table, "visit_start_date"), end=wanted.seconds(table, "visit_end_date")
    )
    for old, new in RENAMED.items():
        frame[new] = frame[new].mask(frame[new] == "", frame.pop(old))
    return frame.drop_duplicates("visit_occurrence_id")


def endings_of(visits: pd.DataFrame, names: pd.Series) -> pd.Series:
    """From the discharge concept, or its name, or else the source value."""
    concepts = visits["discharged_to_concept_id"]
    name = concepts.mask(concepts.isin(NO_CONCEPT)).map(names).astype(str).fillna("")
    is_telling = is_death(name) | name.str.contains(TRANSFERRED)
    by_text = name.where(is_telling, visits["discharged_to_source_value"])
    return concepts.map(ENDINGS).astype(str).fillna(by_text).astype(str)


def stays_of(folder: Folder, visits: pd.DataFrame, names: pd.Series, summary: Summary, wanted: Wanted) -> Table:
    is_stay = visits["visit_concept_id"].isin([*ACUTE_CARE, *descendants_of(folder, ACUTE_CARE)])
    stays = visits[is_stay]
    count_by_concept(visits[~is_stay], "visit_concept_id", "visits are not taken as hospital stays", names, summary)
    concepts = stays["discharged_to_concept_id"]
    is_unknown = ~concepts.isin([*NO_CONCEPT, *ENDINGS, *DISCHARGES, *names.index])
    what = "stays have a discharge concept that neither Heedful nor CONCEPT knows, and go by their source value"
    count_by_concept(stays[is_unknown], "discharged_to_concept_id", what, names, summary)
    times = {"admitted": as_dates(stays["start"]), "discharged": as_dates(stays["end"])}
    frame = pd.DataFrame({"patient_id": stays["person_id"], **times, "ending": endings_of(stays, names)})
    for ours, theirs in CLOCKS.items() if wanted.at_admission else ():
        frame[ours] = frame[ours].mask(stays[theirs] != "", stays[theirs])
    return Table(frame, f"VISIT_OCCURRENCE in {folder}")


def count_by_concept(visits: pd.DataFrame, column: str, what: str, names: pd.Series, summary: Summary) -> None:
    if len(visits):
        counts = visits.groupby(column)["person_id"].agg(["size", "nunique"]).query(f"nunique >= {MIN_PATIENTS}")
        leaders = counts["size"].nlargest(CONCEPTS_NAMED).items()
        listed = ", ".join(f"{names.get(id_, 'concept')} {id_ or 'none'} ({n:,})" for id_, n in leaders)
        summary.notes.append(f"{len(visits):,} {what}{': ' * bool(listed)}{listed}.")
