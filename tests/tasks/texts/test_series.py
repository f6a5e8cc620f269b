import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.explain.effects import walk
from heedful.tasks.texts import sample
from tests.helpers import created, lines_of, reasons_of, scores_of, table, text_in

pytestmark = pytest.mark.xdist_group("logwriter")
DATA = sample.series(60)


def test_a_long_channel_is_read_in_windows_and_removing_one_leaves_a_gap(trained):
    predictor, values = trained("logwriter").predictor, np.random.default_rng(0).normal(30, 1, 300).tolist()
    values[150:155] = [40] * 5
    best = predictor.predict({"series": {"flow": values}}).predictions[0]
    window = max(best.evidence[0].parts, key=lambda own: own.effect)
    assert (window.input, window.span, window.name) == (
        "/series/flow#150-155",
        (150, 155),
        "Values 151 to 155: mean 40",
    )
    values[150:155] = [None] * 5
    after = predictor.predict({"series": {"flow": values}, "candidates": [best.label]}).predictions[0]
    assert best.score - after.score == pytest.approx(window.effect, abs=1e-4)


def test_unusable_channels_are_listed_and_their_order_changes_nothing(trained):
    predictor, series = trained("logwriter").predictor, sample.SERIES["series"]
    odd = {"temperature": [None], "a/b": [1], **dict(reversed(series.items())), "flow": [*series["flow"], None]}
    odd["PRESSURE"] = odd.pop("pressure")
    plain, other, huge = predictor.predict([{"series": own} for own in (series, odd, {"flow": [1e308, -1e308]})])
    assert scores_of(other) == pytest.approx(scores_of(plain), abs=1e-5)
    assert reasons_of(other) == {
        "/series/temperature": "has no values",
        "/series/a~1b": "not a channel that this model knows",
    }
    assert np.isfinite([own.effect for own in walk(huge.predictions[0].evidence)]).all()
    for useless in ({}, {"flow": [None], "level": [1]}, {"flow": [1], "Flow": [2]}):
        with pytest.raises(RequestError, match="/series"):
            predictor.predict({"series": useless})


def test_a_tables_series_is_in_order_of_time_and_every_id_is_answered(trained, tmp_path):
    rows = table("""
        series_id,time,name,value
        a,2024-01-10,flow,38
        a,2024-01-02,flow,29
        a,2024-01-02,flow,31
        a,2024-01-05,pressure,99
        b,2024-01-01,flow,high
        c,,flow,30
        d,2024-01-01,flow,
        e,2024-01-01,,30""")
    heedful.score((model := trained("logwriter")).folder, rows, tmp_path / "out.jsonl", explain="none")
    first, *others = lines_of(tmp_path / "out.jsonl")
    due = model.predictor.predict({"series": {"flow": [30, None, 38], "pressure": [None, 99]}}).predictions[0]
    assert first["predictions"][0]["score"] == pytest.approx(due.score, abs=1e-5)
    for answer, id_, words in zip(
        others, "bcde", ("not a number", "no usable time", "no values", "no name"), strict=True
    ):
        assert answer["id"] == id_ and words in answer["error"]["message"]


def test_a_channel_that_few_have_is_not_stored_and_equal_series_share_a_part(tmp_path):
    own = pd.DataFrame({"series_id": ["run-1", "run-2"], "time": 0, "name": "Kowalski", "value": 48213.7})
    settings = {"epochs": 1, "width": 8}
    heedful.train("logwriter", DATA | {"series": pd.concat([DATA["series"], own])}, settings=settings, output=tmp_path)
    assert "pressure" in text_in(tmp_path) and "Kowalski" not in text_in(tmp_path)
    twice = {name: pd.concat([rows, rows.assign(series_id=rows["series_id"] + "-copy")]) for name, rows in DATA.items()}
    split = created("logwriter", twice)[0].split
    ids = split.examples.frame["id"].str.removesuffix("-copy")
    assert sum(ids.iloc[rows].nunique() for rows in split.parts.values()) == 60


def test_tables_that_do_not_fit_together_are_refused():
    with pytest.raises(UserError, match="No series_id in"):
        created("logwriter", DATA | {"pairs": DATA["pairs"].assign(series_id="x" + DATA["pairs"]["series_id"])})
    with pytest.raises(UserError, match=r"pairs\.csv"):
        created("logwriter", DATA["series"])


def test_a_series_of_unknown_channels_is_left_out_of_measuring_and_counted(tmp_path):
    rows = DATA["series"]
    rows = rows.assign(name=rows["name"].mask(rows["series_id"].str.len() < 6, rows["series_id"]))
    pairs = DATA["pairs"].assign(part=np.where(DATA["pairs"].index % 3, "train", "test"))
    settings = {"epochs": 1, "width": 8, "refit": False, "split": "column:part"}
    result = heedful.train("logwriter", {"series": rows, "pairs": pairs}, settings=settings, output=tmp_path)
    assert result.data.left_out["held-out series of which the model can read nothing"] == 4
