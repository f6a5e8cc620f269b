"""The next visit's diagnoses, or named outcomes, from a patient's visits."""

from heedful.features.dataset import Layout
from heedful.features.formats import hcup
from heedful.features.formats.mimic import read_mimic
from heedful.features.formats.synpuf import read_synpuf
from heedful.features.table import TableSpec
from heedful.tasks.diagnoses.cohort import VISITS
from heedful.tasks.diagnoses.experiment import DiagnosisExperiment, contest_on_new_data
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.sample import write_sample
from heedful.tasks.diagnoses.scorer import DiagnosisScorer
from heedful.tasks.diagnoses.settings import DipoleSettings, GramSettings
from heedful.tasks.diagnoses.tabulator import DiagnosisTabulator
from heedful.tasks.task import Task

DIAGNOSES = Task(
    name="diagnoses",
    models={"dipole": DipoleSettings, "gram": GramSettings},
    layout=Layout(
        tables=(
            VISITS,
            TableSpec("outcomes", ("patient_id", "time", "outcome", "value")),
            TableSpec("ontology", ("child", "parent"), ("name",)),
            TableSpec("patients", ("patient_id",), describes=True),
        ),
        formats={"mimic": read_mimic, "synpuf": read_synpuf},
        readers={"ontology": hcup.read_ontology},
        other_file_names={"ontology": (hcup.FILE_NAME,)},
    ),
    request_type=DiagnosisRequest,
    experiment=DiagnosisExperiment,
    scorer=DiagnosisScorer,
    contest=contest_on_new_data,
    tabulator=DiagnosisTabulator,
    write_sample=write_sample,
)
