import json

import numpy as np
import pytest

from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.features.vocabulary import Vocabulary
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.clicks import sample
from heedful.tasks.clicks.catalogue import Articles, Catalogue
from heedful.tasks.clicks.dkn import DknSettings
from heedful.tasks.clicks.entity_vectors import given_vectors
from heedful.tasks.clicks.evaluation import list_metrics
from heedful.tasks.clicks.knowledge import read_graph
from heedful.tasks.clicks.log import read_log
from heedful.tasks.clicks.settings import ClickSettings
from heedful.tasks.clicks.task import ClickTask
from heedful.tasks.clicks.titles import places_of
from tests.helpers import created, table

DATA = sample.generate(20)


def impressions_of(dataset, items):
    """Each as (history, {article: clicked})."""
    log = read_log(dataset, items, DknSettings(), seed=0)
    everything = np.arange(len(log.times))
    histories, clicked = log.histories(everything, 50), iter(log.clicked.tolist())
    return [([items[i] for i in histories[n]], {items[i]: next(clicked) for i in log.shown[n]}) for n in everything]


def read(text):
    return impressions_of(read_dataset(Source(table(text)), ClickTask.layout(ClickSettings())), Vocabulary("abcdef"))


def test_a_history_holds_only_clicks_strictly_before_the_impression():
    rows = "u,1,1,a,1\nu,1,1,b,0\nu,2,2,c,1\nu,3,2,d,1\nu,4,3,a,1\nu,4,5,e,0\nu,5,9,f,0"
    histories = [history for history, _ in read("user_id,impression_id,time,item_id,clicked\n" + rows)]
    assert histories[:3] == [[], ["a"], ["a"]]
    assert (histories[3][0], sorted(histories[3][1:])) == ("a", ["c", "d"])
    assert histories[4] == [*histories[3][1:], "a"]


def test_sampled_negatives_are_never_the_users_own_clicks():
    impressions = read("user_id,time,item_id\nu,1,a\nu,2,b\nv,3,c\nv,4,d\n" + "\n".join(f"all,5,{i}" for i in "abcdef"))
    for (_, shown), click, own in zip(impressions, "abcd", ["ab", "ab", "cd", "cd"], strict=False):
        assert [item for item, clicked in shown.items() if clicked or item in own] == [click]
        assert len(shown) > 1
    assert impressions[4][1] == dict.fromkeys("abcdef", True)


def test_the_split_is_by_time_and_a_refit_keeps_the_newest_slice_for_calibration():
    prepared, _ = created("dkn", DATA)
    training, validation, test = (prepared.split.examples.times[prepared.split.parts[part]] for part in Part)
    assert training.max() < validation.min() <= validation.max() < test.min()
    assert (
        len(prepared.task.store.histories.values)
        == prepared.split.examples.offered(prepared.split.parts[Part.TRAINING])[1].sum()
    )
    again = prepared.refitting()
    assert again.split.examples.times[again.split.parts[Part.VALIDATION]].tolist() == test[len(test) // 2 :].tolist()
    assert len(again.task.store.histories.values) == DATA["impressions"]["clicked"].sum()


def test_entities_are_aligned_to_their_words():
    words = ["new", "york", "beats", "york"]
    places = [places_of(text, words) for text in ("New York", "York City", "Paris", None)]
    assert places == [[0, 1], [1, 3], [0, 1, 2, 3], [0, 1, 2, 3]]


def catalogue_of(dataset):
    articles = Articles.read(dataset)
    graph, labels = read_graph(dataset, articles, hops=1)
    catalogue = Catalogue.of(articles, graph.entities, labels, 32)
    return catalogue, [{graph.entities[e]: places for e, places in t.entities.items()} for t in catalogue.titles]


def test_titles_without_mentions_are_linked_by_names_that_usually_mean_their_entity():
    items = table(
        "item_id,title\n1,US and 東京\n2,join us York\n3,call us New York\n4,see us York\n5,us in New York 東京へ"
    )
    mentions = table("item_id,entity_id,text\n1,usa,US\n1,tokyo,東京\n2,york,York\n3,nyc,New York\n4,york,York")
    _, entities = catalogue_of(
        read_dataset(
            Source(DATA | {"items": items, "mentions": mentions, "triples": table("head,relation,tail")}),
            ClickTask.layout(ClickSettings()),
        )
    )
    assert entities[4] == {"nyc": [2, 3], "tokyo": [4, 5]}


def written(folder, format_=None, **files):
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text)
    return read_dataset(Source(folder, format_), ClickTask.layout(ClickSettings()))


TEXAS = json.dumps([{"Label": "State of Texas", "WikidataId": "Q1", "SurfaceForms": ["Texas"]}])
NEWS = f'N1\tnews\tx\t"Storm hits Texas\t\t\t{TEXAS}\t[]\n'
NEWS += "N2\tnews\tx\tAustin votes\t\t\t[]\t[]\nN3\tnews\tx\tQuiet\t\t\t\t\n"
BEHAVIORS = "2\tU1\t1/2/2019 1:00:00 PM\tN3 gone\tN2-1 N1-0\n1\tU1\t1/2/2019 9:00:00 AM\tN3 gone\tN1-1 N2-0\n"
NTRIPLES = """# places
<http://e.org/Q1> <http://e.org/capital> <http://e.org/Q2> .
<http://e.org/Q2> <http://www.w3.org/2000/01/rdf-schema#label> "\\u0041ustin"@en .
<http://e.org/Q2> <http://e.org/people> "9"^^<http://www.w3.org/2001/XMLSchema#integer> .
_:b1 <http://e.org/near> <http://e.org/Q1> . # a blank node
"""


def test_mind_with_its_history_vectors_and_n_triples(tmp_path):
    files = {
        "news_tsv": NEWS,
        "behaviors_tsv": BEHAVIORS,
        "entity_embedding_vec": "Q1\t0.5\t-1\t\n",
        "triples_nt": NTRIPLES,
    }
    dataset = written(tmp_path, "mind", **files)
    catalogue, entities = catalogue_of(dataset)
    assert Articles.read(dataset).titles.tolist() == ['"Storm hits Texas', "Austin votes", "Quiet"]
    assert entities == [{"Q1": [2]}, {"Q2": [0]}, {}]
    assert dataset.summary.counts["triples"] == 2
    assert given_vectors(dataset, catalogue.entities).tolist() == [[0.5, -1], [0, 0], [0, 0]]
    assert impressions_of(dataset, Vocabulary(Articles.read(dataset).titles.index)) == [
        (["N3"], {"N1": True, "N2": False}),
        (["N3", "N1"], {"N1": False, "N2": True}),
    ]


def test_the_dkn_authors_files_never_put_a_click_in_its_own_history(tmp_path):
    rows = "".join(f"0\tstory {n % 40} tom cruise\t{n % 2}\t7:Tom Cruise;8:Story\n" for n in range(80))
    dataset = written(tmp_path, "dkn", raw_train_txt=rows, kg_txt="7\t1\t9\n")
    _, entities = catalogue_of(dataset)
    assert entities[0] == {"7": [2, 3], "8": [0]}
    impressions = impressions_of(dataset, Vocabulary(Articles.read(dataset).titles.index))
    assert [len(shown) for _, shown in impressions] == [10] * 4
    assert all(set(history).isdisjoint(shown) for history, shown in impressions)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"behaviors_tsv": BEHAVIORS}, "a file named news"),
        ({"behaviors_tsv": "1\tU1\t1/2/2019 9:00:00 AM\t\tN1 N2\n", "news_tsv": NEWS}, "row 1: .*no labels"),
        ({"behaviors_tsv": BEHAVIORS, "news_tsv": NEWS.replace("WikidataId", "x")}, "row 1: the title's entities"),
        ({"behaviors_tsv": BEHAVIORS, "news_tsv": NEWS, "triples_nt": "@prefix a: <b> ."}, "row 1 is not an N-Triples"),
    ],
)
def test_bad_files(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        written(tmp_path, "mind", **files)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA["impressions"], "need an items table"),
        (DATA | {"items": table("item_id,title\n1,a\n1,b")}, "row 2: 'item_id' is on an earlier row"),
        (DATA | {"impressions": DATA["impressions"].assign(clicked=0)}, "'clicked' is never 1"),
        (DATA | {"impressions": DATA["impressions"].assign(time=1)}, "three or more different times"),
        (DATA | {"impressions": DATA["impressions"].assign(item_id="x")}, "article is not in items"),
        (DATA | {"triples": table("head,relation,tail\na,b,c")}, "none of the articles' entities"),
    ],
)
def test_data_that_cannot_train_a_model_is_refused(data, message):
    with pytest.raises(UserError, match=message):
        created("dkn", data)


def test_list_metrics_on_a_worked_case_with_a_tie():
    scores, clicked = np.array([3, 2, 2, 1, 5, 4.0]), np.array([1, 1, 0, 0, 0, 0], dtype=bool)
    measured = list_metrics(scores, clicked, np.array([0, 0, 0, 0, 1, 1]), 2)
    second = 1 / np.log2(3)
    ndcg = (1 + (second + 0.5) / 2) / (1 + second)
    expected = {"auc": 3.5 / 4, "mrr": (1 + 5 / 12) / 2, "ndcg_at_5": ndcg, "ndcg_at_10": ndcg}
    assert {name: metric.under(np.ones((1, 2)))[0] for name, metric in measured.items()} == pytest.approx(expected)
