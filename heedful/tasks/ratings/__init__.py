"""The rating that a user would give an item, from their reviews and the item's."""

from heedful.tables.dataset import Layout
from heedful.tables.table import TableSpec as TableSpec
from heedful.tasks.ratings.contest import contest_on_new_data
from heedful.tasks.ratings.experiment import RatingExperiment
from heedful.tasks.ratings.formats import read_amazon, read_yelp
from heedful.tasks.ratings.request import RatingRequest
from heedful.tasks.ratings.sample import write_sample
from heedful.tasks.ratings.scorer import RatingScorer
from heedful.tasks.ratings.settings import DattnSettings
from heedful.tasks.ratings.tabulator import RatingTabulator
from heedful.tasks.recommenders.columns import GLOSSARY as GLOSSARY
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.task import Task

RATINGS = Task(
    name="ratings",
    models={"dattn": DattnSettings},
    layout=lambda settings: Layout(
        tables=(
            recommender_table("reviews", ("user_id", "item_id", "rating", "text"), ("time",), decisive=("time",)),
            recommender_table("items", ("item_id", "title")),
        ),
        formats={"amazon": read_amazon, "yelp": read_yelp},
    ),
    request_type=RatingRequest,
    experiment=RatingExperiment,
    scorer=RatingScorer,
    contest=contest_on_new_data,
    tabulator=RatingTabulator,
    write_sample=write_sample,
)
