"""The next items for a user, out of the whole catalogue."""

from heedful.tables.dataset import Layout
from heedful.tables.table import TableSpec as TableSpec
from heedful.tasks.recommendations.contest import contest_on_new_data
from heedful.tasks.recommendations.experiment import RecommendationExperiment
from heedful.tasks.recommendations.movielens import read_movielens
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommendations.sample import SAMPLE_SETTINGS, write_sample
from heedful.tasks.recommendations.scorer import RecommendationScorer
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.recommendations.tabulator import RecommendationTabulator
from heedful.tasks.recommenders.columns import GLOSSARY as GLOSSARY
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.recommenders.recbole import read_recbole
from heedful.tasks.task import Task

RECOMMENDATIONS = Task(
    name="recommendations",
    models={"acf": AcfSettings},
    layout=lambda settings: Layout(
        tables=(
            recommender_table("interactions", ("user_id", "item_id"), ("time",), decisive=("time",)),
            recommender_table("items", ("item_id",), ("title", "image")),
            recommender_table("components", ("item_id", "component"), ("vector",), decisive=("vector",)),
        ),
        formats={"movielens": read_movielens, "recbole": read_recbole},
    ),
    request_type=RecommendationRequest,
    experiment=RecommendationExperiment,
    scorer=RecommendationScorer,
    contest=contest_on_new_data,
    tabulator=RecommendationTabulator,
    write_sample=write_sample,
    sample_settings=SAMPLE_SETTINGS,
)
