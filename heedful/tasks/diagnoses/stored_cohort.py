"""A cohort as plain arrays and facts, which can be kept between trainings."""

import pandas as pd

from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged
from heedful.tables.dataset import Prepared
from heedful.tables.mapped import fields_of
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.measurements.table import Measurements, Results

ARRAYS, FACTS = ("patients", "times", "invalid_codes"), ("times_are_dates", "systems", "columns", "code_letters")
MEASURED_ARRAYS, MEASURED_FACTS = ("patients", "name_rows", "times"), ("names", "texts", "units", "are_dates")


def stored(cohort: Cohort) -> Prepared:
    """Without its subgroups, which come from a table of their own."""
    measured, columns = cohort.measurements, [*cohort.attributes.values(), *filter(None, [cohort.outcomes])]
    groups = {
        "cohort": {name: getattr(cohort, name) for name in (*ARRAYS, "parts")},
        "visits": fields_of(cohort.visits),
        "columns": {str(place): column.values for place, column in enumerate(columns)},
        "measured": {name: getattr(measured, name) for name in MEASURED_ARRAYS},
        "series": fields_of(measured.series),
        "results": fields_of(measured.results),
    }
    facts = {
        "cohort": {name: getattr(cohort, name) for name in FACTS},
        "measured": {name: getattr(measured, name) for name in MEASURED_FACTS},
        "codes": cohort.codes.ids,
        "patient_ids": cohort.patient_ids.ids,
        "attributes": list(cohort.attributes),
        "categories": [column.categories for column in columns],
    }
    return Prepared({group: {n: a for n, a in own.items() if a is not None} for group, own in groups.items()}, facts)


def restored(prepared: Prepared) -> Cohort:
    arrays, facts = prepared
    columns = [AttributeColumn(arrays["columns"][str(n)], own) for n, own in enumerate(facts["categories"])]
    measurements = Measurements(
        results=Results(**arrays["results"]),
        series=Ragged(**arrays["series"]),
        **arrays["measured"],
        **facts["measured"],
    )
    return Cohort(
        codes=Vocabulary(facts["codes"]),
        visits=Ragged(**arrays["visits"]),
        attributes=dict(zip(facts["attributes"], columns, strict=False)),
        patient_ids=Vocabulary(facts["patient_ids"]),
        outcomes=columns[-1] if len(columns) > len(facts["attributes"]) else None,
        subgroups=pd.DataFrame(),
        parts=arrays["cohort"].get("parts"),
        measurements=measurements,
        **{name: arrays["cohort"][name] for name in ARRAYS},
        **facts["cohort"],
    )
