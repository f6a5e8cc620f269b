"""The task's tables and formats, as a model's settings need them read."""

from dataclasses import replace
from functools import partial

from heedful.features.dataset import Layout
from heedful.features.formats import hcup
from heedful.features.formats.clinical import FOLLOW_UP, STAYS, Wanted
from heedful.features.formats.meds import read_meds
from heedful.features.formats.mimic import read_mimic
from heedful.features.formats.omop import read_omop
from heedful.features.formats.synpuf import read_synpuf
from heedful.features.limits import MAX_ONTOLOGY_ROWS
from heedful.features.table import TableSpec
from heedful.tasks.diagnoses.settings import DiagnosisSettings

VISITS = TableSpec("visits", ("patient_id", "time", "code"), ("visit_id", "system"), wide="code")
FORMATS = {"mimic": read_mimic, "omop": read_omop, "meds": read_meds, "synpuf": read_synpuf}


def layout_for(settings: DiagnosisSettings) -> Layout:
    wanted = Wanted(
        attributes=(*settings.attribute_kinds, *([settings.outcome_column] if settings.outcome_column else [])),
        procedures_and_drugs=settings.procedures_and_drugs,
        stays=settings.labels == "readmission",
        follow_up=settings.looks_ahead,
        source_codes=settings.omop_codes == "source",
        dates=settings.dates,
    )
    return Layout(
        tables=(
            replace(VISITS, extra=wanted.attributes),
            TableSpec("outcomes", ("patient_id", "time", "outcome", "value")),
            TableSpec("ontology", ("child", "parent"), ("name",), max_rows=MAX_ONTOLOGY_ROWS),
            TableSpec("patients", ("patient_id",), describes=True),
            *[STAYS] * wanted.stays,
            *[FOLLOW_UP] * wanted.follow_up,
        ),
        formats={name: partial(read, wanted=wanted) for name, read in FORMATS.items()},
        readers={"ontology": hcup.read_ontology},
        other_file_names={"ontology": (hcup.FILE_NAME,)},
    )
