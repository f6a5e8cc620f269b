"""What `evaluate` measures, and with which histories, when it is given more than the training data."""

import pandas as pd
import pytest

import heedful
from heedful.explain.predictor import Predictor
from heedful.tasks.clicks import sample as clicks
from tests.contract.members import MEMBERS
from tests.helpers import QUICK


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("model", ["acf", "dattn"])
def test_rows_that_chose_the_epoch_are_not_measured(model, has_times, tmp_path):
    name, rows = next(iter(MEMBERS[model].task.generate(signal=True).items()))
    rows = rows if has_times else rows.drop(columns="time")
    counts = heedful.train(model, rows, settings=QUICK | {"refit": False}, output=tmp_path).data.counts
    left_out = heedful.evaluate(tmp_path, pd.concat([rows, rows[:1]])).data.left_out
    assert sum(n for why, n in left_out.items() if "train" in why) == (
        counts[f"training {name}"] + counts[f"validation {name}"]
    )


def test_one_older_click_does_not_replace_a_stored_history(tmp_path, monkeypatch):
    data, scores, lengths = clicks.generate(30), Predictor.scores, []
    heedful.train("dkn", data, settings=QUICK | {"window": 500}, output=tmp_path)

    def recorded(self, requests):
        explained = self.predict([request.model_copy(update={"explain": "attention"}) for request in requests])
        lengths.append([sum(node.kind == "click" for node in own.predictions[0].evidence) for own in explained])
        return scores(self, requests)

    monkeypatch.setattr(Predictor, "scores", recorded)
    rows = data["impressions"]
    last = rows[rows["time"] == rows.groupby("user_id")["time"].transform("max")]
    later, older = last.assign(time=last["time"].str.replace(r"^\d{4}", "2026", regex=True)), rows.query("clicked == 1")
    for impressions in (later, pd.concat([older.drop_duplicates("user_id"), later])):
        heedful.evaluate(tmp_path, data | {"impressions": impressions})
    assert lengths[0] == lengths[1]
    assert sum(lengths[0]) == len(older.drop_duplicates(["user_id", "item_id"]))
