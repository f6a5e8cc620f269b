import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.features.corpus import Corpus
from heedful.features.splits import Part
from heedful.ragged import Ragged
from heedful.tasks.answers import sample
from heedful.tasks.answers.evaluation import bm25, ranked
from tests.helpers import created, reasons_of, scores_of, text_in

pytestmark = pytest.mark.xdist_group("poa")
PAIRS = sample.generate(60)["pairs"]


def test_ranking_metrics_and_bm25_by_hand():
    candidates = Ragged.from_lists([range(4), range(2)])
    metrics = ranked(np.array([0.1, 0.9, 0.5, 0.3, 1, 0]), np.array([1, 0, 1, 0, 1, 0], bool), candidates)
    found = {name: metric.under(np.ones((1, 2)))[0] for name, metric in metrics.items()}
    assert found == {"map": ((1 / 2 + 2 / 4) / 2 + 1) / 2, "mrr": 0.75, "precision_at_1": 0.5}
    scores = bm25(Corpus.of(["dose dose", "dose dose pain", "pain"]), np.array([0, 0]), np.array([1, 2]))
    assert scores == pytest.approx([np.log(2) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 1.5)), 0])


def test_a_candidates_place_changes_nothing_and_a_new_word_is_matched(trained):
    predictor, texts = trained("poa").predictor, [f"Store {name} in a cool, dry place." for name in ("xyzzy", "plugh")]
    request = {"question": "Where do I keep PLUGH?", "candidates": [*texts, "", texts[0]]}
    response, turned = predictor.predict([request, request | {"candidates": request["candidates"][::-1]}])
    assert scores_of(response) == pytest.approx(scores_of(turned), abs=1e-6) and len(response.predictions) == 3
    best = response.predictions[0]
    assert (best.label, reasons_of(response)) == (texts[1], {"/candidates/3": "repeated"})
    assert max(best.evidence, key=lambda word: word.effect).input == "/candidates/1#6-11"
    assert list(scores_of(predictor.predict(request | {"exclude": [texts[1], ""]}))) == texts[:1]
    with pytest.raises(RequestError, match="no words"):
        predictor.predict(request | {"question": "?"})


def test_a_question_stays_in_one_part_under_any_id_or_spelling():
    again = PAIRS.assign(question_id="again-" + PAIRS["question_id"], question=PAIRS["question"].str.upper())
    split = created("poa", pd.concat([PAIRS, again]), encoder=None)[0].split
    parts = [set(split.examples.frame["question"].iloc[split.parts[part]].str.lower()) for part in Part]
    assert sum(map(len, parts)) == PAIRS["question"].nunique() and sum(map(len, split.parts.values())) == 120
    with pytest.raises(UserError, match="'correct' is always the same"):
        created("poa", PAIRS[PAIRS["correct"] == 1], encoder=None)


def test_no_rare_word_is_stored_and_a_table_without_ids_is_scored_by_question(trained, tmp_path):
    model = trained("poa")
    pairs, stored = model.data["pairs"], text_in(model.folder)
    groups = pairs.groupby(pairs["answer"].str.extract(r"(\w{9,}ol)")[0])["question"].nunique()
    assert "tablets" in stored and not any(name in stored for name in groups.index[groups < 5])
    heedful.score(model.folder, PAIRS[["question", "answer"]][:10], tmp_path / "out.csv", explain="none")
    out = pd.read_csv(tmp_path / "out.csv")
    assert sorted(zip(out["id"], out["label"], strict=True)) == sorted(
        PAIRS[:10][["question", "answer"]].itertuples(False)
    )


def test_a_row_with_no_question_or_no_answer_gets_an_error_row(trained, tmp_path):
    rows = [("a", "Why?", "Because."), ("a", "Why?", ""), ("b", "", "So."), ("", "", "Thus."), ("c", "How?", "")]
    table = pd.DataFrame(rows, columns=["question_id", "question", "answer"])
    tally = heedful.score(trained("poa").folder, table, tmp_path / "out.csv", explain="none")
    out = pd.read_csv(tmp_path / "out.csv")
    assert (tally.scored, tally.refused, len(out)) == (1, 4, 5)
    assert out["error"].str.extract(r"has no (\w+)")[0].dropna().tolist() == ["answer", *["question"] * 2, "answer"]
