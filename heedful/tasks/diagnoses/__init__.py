"""The next visit's diagnoses, or named outcomes, from a patient's visits."""

from heedful.tasks.diagnoses.experiment import DiagnosisExperiment, contest_on_new_data
from heedful.tasks.diagnoses.layout import layout_for
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.sample import write_sample
from heedful.tasks.diagnoses.scorer import DiagnosisScorer
from heedful.tasks.diagnoses.settings import DipoleSettings, GramSettings
from heedful.tasks.diagnoses.tabulator import DiagnosisTabulator
from heedful.tasks.task import Task

DIAGNOSES = Task(
    name="diagnoses",
    models={"dipole": DipoleSettings, "gram": GramSettings},
    layout=layout_for,
    request_type=DiagnosisRequest,
    experiment=DiagnosisExperiment,
    scorer=DiagnosisScorer,
    contest=contest_on_new_data,
    tabulator=DiagnosisTabulator,
    write_sample=write_sample,
)
