"""OMOP's MEASUREMENT."""

from collections.abc import Iterator

import pandas as pd

from heedful.tables.reader import Folder
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.diagnoses.formats.omop_vocabulary import NO_CONCEPT, concept_rows, read_omop_table

CONCEPT_COLUMNS = ("measurement_concept_id", "value_as_concept_id", "unit_concept_id")
SOURCE_COLUMNS = ("measurement_source_value", "value_source_value", "unit_source_value")
MEASUREMENT = clinical_table(
    "measurement",
    ("person_id", "measurement_date", CONCEPT_COLUMNS[0]),
    ("measurement_datetime", "operator_concept_id", "value_as_number", *CONCEPT_COLUMNS[1:], *SOURCE_COLUMNS),
)
BOUNDS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}


def measurements_of(folder: Folder) -> Iterator[pd.DataFrame]:
    """The table is read twice, so that CONCEPT is read once, and neither is held whole."""

    def chunks() -> Iterator[pd.DataFrame]:
        for chunk in read_omop_table(folder, MEASUREMENT):
            yield chunk.frame.reindex(columns=list(MEASUREMENT.columns), fill_value="").astype(str)

    if not (ids := {id_ for rows in chunks() for column in CONCEPT_COLUMNS for id_ in rows[column].unique()}):
        return
    concepts = concept_rows(folder, ids)
    words = (concepts["concept_name"], concepts["concept_name"], concepts["concept_code"])  # a unit's code is UCUM's
    for rows in chunks():
        name, text, unit = map(in_words, (rows[c] for c in CONCEPT_COLUMNS), (rows[c] for c in SOURCE_COLUMNS), words)
        numbers = rows["operator_concept_id"].map(BOUNDS).astype(str).fillna("") + rows["value_as_number"]
        columns = {
            "patient_id": rows["person_id"],
            "time": rows["measurement_datetime"].mask(rows["measurement_datetime"] == "", rows["measurement_date"]),
            "name": name,
            "value": numbers.mask(rows["value_as_number"] == "", text),
            "unit": unit,
        }
        yield pd.DataFrame(columns)


def in_words(ids: pd.Series, source: pd.Series, words: pd.Series) -> pd.Series:
    """From CONCEPT, or else the source value, or else the concept's id."""
    otherwise = source.mask((source == "") & ~ids.isin(NO_CONCEPT), "OMOP:" + ids)
    return ids.map(words).astype(str).fillna(otherwise)
