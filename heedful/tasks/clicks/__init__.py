"""Which articles a reader will click, from their earlier clicks, titles and a knowledge graph."""

from heedful.features.limits import MAX_TRIPLES
from heedful.tables.dataset import Layout
from heedful.tables.table import TableSpec as TableSpec
from heedful.tasks.clicks.contest import contest_on_new_data
from heedful.tasks.clicks.experiment import ClickExperiment
from heedful.tasks.clicks.formats.dkn import read_dkn
from heedful.tasks.clicks.formats.mind import read_mind
from heedful.tasks.clicks.formats.ntriples import read_triples
from heedful.tasks.clicks.request import ClickRequest
from heedful.tasks.clicks.sample import write_sample
from heedful.tasks.clicks.scorer import ClickScorer
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.clicks.tabulator import ClickTabulator
from heedful.tasks.recommenders.columns import GLOSSARY as GLOSSARY
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.recommenders.recbole import read_recbole_clicks
from heedful.tasks.task import Task

CLICKS = Task(
    name="clicks",
    models={"dkn": DknSettings},
    layout=lambda settings: Layout(
        tables=(
            recommender_table(
                "impressions", ("user_id", "item_id", "time"), ("clicked", "impression_id"), decisive=("clicked",)
            ),
            recommender_table("items", ("item_id", "title")),
            recommender_table("mentions", ("item_id", "entity_id"), ("text",)),
            recommender_table("triples", ("head", "relation", "tail"), max_rows=MAX_TRIPLES),
        ),
        formats={"mind": read_mind, "dkn": read_dkn, "recbole": read_recbole_clicks},
        readers={"triples": read_triples},
    ),
    request_type=ClickRequest,
    experiment=ClickExperiment,
    scorer=ClickScorer,
    contest=contest_on_new_data,
    tabulator=ClickTabulator,
    write_sample=write_sample,
)
