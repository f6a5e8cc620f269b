import json

import mlflow
import pytest

import heedful
from heedful.features.splits import Part
from heedful.tasks.diagnoses import sample
from heedful.tasks.registry import model_named, models
from heedful.tasks.settings import Range
from tests.helpers import created, examples_in


def test_trials_are_nested_runs_and_the_best_is_trained(run, tmp_path):
    sample.generate(80)["visits"].to_csv(tmp_path / "visits.csv", index=False)
    result = json.loads(
        run("tune", "dipole", "visits.csv", "--trials=3", "--set=epochs=2", "--set=width=8", "--json").out
    )
    trials, best = result["tuning"]["trials"], result["tuning"]["best"]
    assert best == min(trials, key=lambda trial: trial["validation_loss"])["settings"]
    assert (trials[0]["settings"]["learning_rate"], "width" in best) == (0.004, False)
    client = mlflow.MlflowClient(heedful.tracking_uri())
    final = client.get_run(result["run_id"])
    nested = client.search_runs(
        [final.info.experiment_id], f"tags.mlflow.parentRunId = '{final.data.tags['mlflow.parentRunId']}'"
    )
    assert sorted(child.info.run_name for child in nested) == ["dipole", "trial 1", "trial 2", "trial 3"]
    assert final.data.params["learning_rate"] == str(best["learning_rate"])
    losses = [point.value for point in client.get_metric_history(result["run_id"], "validation_loss")]
    assert min(losses) == pytest.approx(min(trial["validation_loss"] for trial in trials))


def test_the_test_parts_answers_change_no_trial(tmp_path):
    data, settings = sample.generate(80), {"labels": "outcomes", "epochs": 2, "width": 8}
    prepared, _ = created("gram", data, **settings)
    tested = data["outcomes"]["patient_id"].isin(
        [prepared.split.examples.cohort.patient_ids[p] for p in examples_in(prepared, Part.TEST).patients]
    )
    flipped = data | {"outcomes": data["outcomes"].assign(value=data["outcomes"]["value"] ^ tested)}
    first, second = (
        heedful.tune("gram", tables, trials=2, settings=settings, device="cpu", output=tmp_path / name)
        for name, tables in (("first", data), ("second", flipped))
    )
    assert first.tuning == second.tuning
    assert first.metrics != second.metrics


@pytest.mark.parametrize("model", models())
def test_every_search_space_holds_valid_settings(model):
    kind = model_named(model).SETTINGS
    space = kind().search()
    assert len(space) >= 5
    for key, values in space.items():
        for value in values[:2] if isinstance(values, Range) else values:
            assert getattr(kind.of({key: value}), key) == value
