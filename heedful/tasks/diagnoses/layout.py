"""The task's tables and formats, as a model's settings need them read."""

from dataclasses import replace
from functools import partial

from heedful.features.limits import MAX_ONTOLOGY_ROWS
from heedful.tables.columns import squeezed
from heedful.tables.dataset import Layout
from heedful.tables.glossary import Column, Kind
from heedful.tables.table import TableSpec
from heedful.tasks.columns import glossary_of
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.diagnoses.formats import hcup
from heedful.tasks.diagnoses.formats.clinical import FOLLOW_UP, STAYS, Wanted
from heedful.tasks.diagnoses.formats.eicu import read_eicu
from heedful.tasks.diagnoses.formats.fhir import read_fhir
from heedful.tasks.diagnoses.formats.meds import read_meds
from heedful.tasks.diagnoses.formats.mimic import read_mimic
from heedful.tasks.diagnoses.formats.omop import read_omop
from heedful.tasks.diagnoses.formats.synpuf import read_synpuf
from heedful.tasks.diagnoses.measurements.table import MEASUREMENTS
from heedful.tasks.diagnoses.settings import DiagnosisSettings

VISITS = clinical_table(
    "visits",
    ("patient_id", "time", "code"),
    ("visit_id", "system"),
    wide="code",
    decisive=("system",),
    grouped_by="patient_id",
)
LABELS = TableSpec(
    "labels",
    ("column", "label"),
    ("value",),
    describes=True,
    may_be_other=True,
    glossary=glossary_of({"label": Column(Kind.PROSE)}),
)
FORMATS = {
    "mimic": read_mimic,
    "omop": read_omop,
    "meds": read_meds,
    "synpuf": read_synpuf,
    "fhir": read_fhir,
    "eicu": read_eicu,
}


def visits_spec(settings: DiagnosisSettings) -> TableSpec:
    """With attributes, a table needs no codes."""
    allowed = set(map(squeezed, settings.allow_missing))
    attributes = (*settings.attribute_kinds, *filter(None, [settings.outcome_column]))
    optional = tuple(name for name in settings.attribute_kinds if squeezed(name) in allowed)
    spec = replace(
        VISITS,
        optional_extra=optional,
        extra=tuple(name for name in attributes if name not in optional),
        if_extra_is_absent="A trained model goes on without an attribute if you give --set allow_missing=NAME.",
        keeps_others=settings.takes_all_columns,
    )
    if not (settings.attributes and settings.uncoded_visits):
        return spec
    decisive = spec.decisive if "code" in allowed else ("code", *spec.decisive)
    return replace(spec, required=("patient_id", "time"), optional=("code", *spec.optional), decisive=decisive)


def layout_for(settings: DiagnosisSettings) -> Layout:
    visits = visits_spec(settings)
    wanted = Wanted(
        attributes=visits.extra,
        optional_attributes=visits.optional_extra,
        every_attribute=visits.keeps_others,
        procedures_and_drugs=settings.procedures_and_drugs,
        stays=settings.needs_stays,
        follow_up=settings.looks_ahead,
        source_codes=settings.omop_codes == "source",
        dates=settings.dates,
        measurements=settings.measurements,
        at_admission=settings.after_admission is not None,
        split_column=settings.split_column,
    )
    return Layout(
        tables=(
            *[settings.with_split_column(visits)] * settings.visits,
            *[settings.with_split_column(MEASUREMENTS)] * bool(settings.measurements),
            clinical_table("outcomes", ("patient_id", "time", "outcome", "value")),
            clinical_table("ontology", ("child", "parent"), ("name",), max_rows=MAX_ONTOLOGY_ROWS),
            clinical_table("patients", ("patient_id",), describes=True),
            LABELS,
            *[STAYS] * wanted.stays,
            *[FOLLOW_UP] * wanted.follow_up,
        ),
        formats={name: partial(read, wanted=wanted) for name, read in FORMATS.items()},
        database_formats=("mimic", "omop"),
        stand_in=MEASUREMENTS.name,
        readers={"ontology": hcup.read_ontology},
        other_file_names={"ontology": (hcup.FILE_NAME,)},
    )


def person_tables(settings: DiagnosisSettings) -> tuple[TableSpec, ...]:
    """Scoring needs to know when each stay began, but not how it ended."""
    stays = replace(STAYS, required=("patient_id", "admitted"), optional=("discharged",), decisive=())
    has_both, is_in_stay = settings.visits and bool(settings.measurements), settings.after_admission is not None
    return (MEASUREMENTS,) * has_both + (stays,) * is_in_stay
