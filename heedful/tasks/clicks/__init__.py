"""Which articles a reader will click, from their earlier clicks, titles and a knowledge graph."""

from heedful.features.dataset import Layout
from heedful.features.formats.dkn import read_dkn
from heedful.features.formats.mind import read_mind
from heedful.features.formats.ntriples import read_triples
from heedful.features.formats.recbole import read_recbole_clicks
from heedful.features.limits import MAX_TRIPLES
from heedful.features.table import TableSpec
from heedful.tasks.clicks.contest import contest_on_new_data
from heedful.tasks.clicks.experiment import ClickExperiment
from heedful.tasks.clicks.request import ClickRequest
from heedful.tasks.clicks.sample import write_sample
from heedful.tasks.clicks.scorer import ClickScorer
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.clicks.tabulator import ClickTabulator
from heedful.tasks.task import Task

CLICKS = Task(
    name="clicks",
    models={"dkn": DknSettings},
    layout=lambda settings: Layout(
        tables=(
            TableSpec(
                "impressions", ("user_id", "item_id", "time"), ("clicked", "impression_id"), decisive=("clicked",)
            ),
            TableSpec("items", ("item_id", "title")),
            TableSpec("mentions", ("item_id", "entity_id"), ("text",)),
            TableSpec("triples", ("head", "relation", "tail"), max_rows=MAX_TRIPLES),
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
