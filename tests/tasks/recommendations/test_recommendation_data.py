import numpy as np
import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.recommendations import baselines, sample
from heedful.tasks.recommendations.evaluation import coverage
from heedful.tasks.recommendations.links import TrainingLinks, first_choices, nearness
from heedful.tasks.recommendations.questions import Questions
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommendations.task import RecommendationTask
from heedful.tasks.recommenders.availability import Availability
from heedful.tasks.recommenders.feedback import Feedback
from heedful.tasks.recommenders.log import UserLog
from tests.helpers import created, table

DATA = sample.generate(40)


def pairs_by_part(interactions, seed=0, **settings):
    prepared, _ = created("acf", interactions, seed, **settings)
    log = prepared.split.examples
    pairs = np.column_stack([log.user_ids.array[prepared.examples.users], log.item_ids.array[prepared.examples.items]])
    return [sorted(map(tuple, pairs[prepared.split.parts[part]])) for part in Part], prepared


def test_a_repeated_interaction_is_never_in_both_training_and_test():
    once = DATA["interactions"]
    parts, prepared = pairs_by_part(pd.concat([once.assign(time="2030-01-01"), once]), repeats=False)
    assert parts == pairs_by_part(once)[0]
    training, validation, test = (prepared.split.examples.timeline.times[prepared.split.parts[part]] for part in Part)
    assert training.max() < validation.min() <= validation.max() < test.min()


def test_without_times_the_split_is_seeded_and_there_is_no_recency():
    untimed = DATA["interactions"].drop(columns="time")
    parts, prepared = pairs_by_part(untimed)
    assert parts == pairs_by_part(untimed[::-1])[0] != pairs_by_part(untimed, seed=1)[0]
    assert not prepared.settings.recency


def test_training_never_has_a_held_out_item_as_its_answer():
    prepared, rng = created("acf", DATA)[0], np.random.default_rng(0)
    batch = prepared.collate(prepared.split.parts[Part.TRAINING], rng)
    users = batch.histories.users[batch.histories.who][:, None].expand_as(batch.targets)
    answers = (users * len(prepared.examples.counts) + batch.pool.ids[batch.targets])[batch.weights > 0]
    assert set(answers.tolist()) == set(prepared.examples.seen_pairs.tolist())


def test_questions_see_only_strictly_earlier_items():
    timeline = Timeline(Ragged.from_lists([range(7), [7]]), np.array([1, 2, 3, 3, 3, 4, 5, 9.0]))
    log = UserLog.of(Vocabulary("ab"), Vocabulary("01234567"), timeline)
    questions = Questions.of(log, np.arange(1, 8), 2, Feedback(), Availability.always(8, False), has_times=True)
    histories = questions.histories(np.arange(len(questions)))[0]
    assert [(histories[n].tolist(), questions.answers[n].tolist()) for n in range(len(questions))] == [
        ([0], [1, 2, 3, 4]),
        ([0, 1, 2, 3, 4], [5, 6]),
        ([], [7]),
    ]


HISTORIES = Ragged.from_lists([[0, 1], [0, 1, 2], [2, 3], [0, 3]])


def test_ease_is_ridge_regression_of_each_item_on_the_others():
    fitted, seen = baselines.Baselines(HISTORIES, 5), HISTORIES.matrix(4).toarray()
    weights = np.linalg.solve(seen[:, :3].T @ seen[:, :3] + 2 * np.eye(3), seen[:, :3].T @ seen[:, 3])
    scores = fitted.scores(Ragged.from_lists([[0, 2]]), fitted.similarity(2), half_life=1)
    assert scores[0, 3:] == pytest.approx([0.5 * weights[0] + weights[2], 0], abs=1e-5)


def test_a_large_catalogue_gets_item_neighbours(monkeypatch):
    monkeypatch.setattr(baselines, "MAX_EASE_ITEMS", 3)
    fitted = baselines.Baselines(HISTORIES, 4)
    methods = fitted.methods(baselines.Tuning(1, 5), repeats=False)
    assert list(methods) == ["most_popular", "item_neighbours", "item_neighbours_recent", "recent_neighbours"]
    scores = fitted.scores(Ragged.from_lists([[0]]), *methods["item_neighbours"])
    assert scores[0, 1:] == pytest.approx(np.array([2, 1, 1]) / 6**0.5, abs=1e-5)


def test_recent_neighbours_count_what_came_soon_after_and_half_of_what_came_before():
    fitted = baselines.Baselines(HISTORIES, 4)
    scores = fitted.scores(Ragged.from_lists([[1, 2]]), fitted.neighbours, half_life=1)
    from_1, from_2 = np.array([1, 0, 1, 0]) / 2**0.5, np.array([0.35, 0.5, 0, 1]) / 2**0.5
    assert scores[0] == pytest.approx(0.5 * from_1 + from_2, abs=1e-5)


def test_a_user_is_trained_on_the_links_that_the_others_make():
    histories = Ragged.from_lists(np.random.default_rng(0).integers(12, size=(30, 9)))
    links, items = TrainingLinks.fit(histories, 12), histories[0]
    linked, strengths = links.of(items, np.zeros_like(items))
    others = nearness(first_choices(histories.take(np.arange(1, 30))), 12).toarray()
    counts, found = np.bincount(first_choices(histories).values), np.zeros((len(items), 12))
    found[linked.owners, linked.values] = strengths
    assert found == pytest.approx((others / np.sqrt(np.outer(counts, counts)))[items], abs=1e-5)


def test_coverage_counts_distinct_items():
    assert coverage(np.array([[0, 1], [1, 2], [1, -1]]), 10).under(np.ones((1, 3))) == pytest.approx([0.3])


@pytest.mark.parametrize(
    "files",
    [
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n1,7,4.0,99\n",
            "movies.csv": "movieId,title,genres\n7,Amélie (2001),Action|Western\n",
        },
        {"ratings.dat": "1::7::4::99\n", "movies.dat": "7::Amélie (2001)::Action|Western\n"},
        {"u.data": "1\t7\t4\t99\n", "u.item": "7|Amélie (2001)|01-Jan-2001||url|0|1" + "|0" * 16 + "|1\n"},
    ],
)
def test_movielens_in_its_three_layouts(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="cp1252")
    tables = read_dataset(Source(tmp_path, "movielens"), RecommendationTask.layout(RecommendationSettings())).tables
    rating = "4.0" if "ratings.csv" in files else "4"
    assert {name: rows.frame.to_numpy().tolist() for name, rows in tables.items()} == {
        "interactions": [["1", "7", rating, "99"]],
        "items": [["7", "Amélie (2001)"]],
        "components": [["7", "Action"], ["7", "Western"], ["7", "2000s"]],
    }


def vectors(*cells):
    return DATA | {
        "components": pd.DataFrame(
            {"item_id": DATA["interactions"]["item_id"][:3], "component": "frame", "vector": cells}
        )
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA["interactions"][:5], "At least 20"),
        (DATA["interactions"].assign(time=1), "three or more different times"),
        (DATA | {"components": table("item_id,component\nx,y")}, "never matches an item in interactions"),
        (vectors([1, 2], [1, 2], [1]), "row 3: 'vector' does not hold 2 numbers"),
        (vectors("1 2", "1 x", "1 2"), "row 2: 'vector' is not a list of numbers"),
    ],
)
def test_data_that_cannot_train_a_model_is_refused(data, message):
    with pytest.raises(UserError, match=message):
        created("acf", data)
