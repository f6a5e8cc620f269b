"""With tiny blocks, small tables take the way of large ones: through files, a part of the patients at a time."""

import os
import time

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.pipelines import histories
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.diagnoses.gram import GramModel, GramSettings
from heedful.tasks.diagnoses.sample import generate, with_measurements
from tests.helpers import QUICK, created, nearly


@pytest.fixture(scope="module")
def tables():
    tables, rng = with_measurements(generate(150)), np.random.default_rng(0)
    visits, measured = tables["visits"], tables["measurements"]
    own = visits.groupby(["patient_id", "time"]).ngroup()
    number = visits["patient_id"].str[-3:].astype(int)
    visits["ward"], visits["nights"] = np.array(["ICU", "ICU", "icu", "Cardiac", ""])[own % 5], own * 7 % 11
    visits["ending"], visits["part"] = np.array([*"abc"])[own * own % 7 % 3], np.where(number % 4, "train", "test")
    visits.loc[::97, "code"], visits.loc[5::211, "time"], visits.loc[9::301, "patient_id"] = "#?", "1900-01-01", ""
    measured.loc[::53, "name"], measured.loc[1::59, "value"] = measured["name"][::53].str.upper(), "<0.2"
    measured.loc[2::61, "value"] = "9999999"
    measured.loc[3::31, ["name", "value", "unit"]] = "Blood pressure", "120/80", "mmHg"
    return {name: table.iloc[rng.permutation(len(table))].astype(str) for name, table in tables.items()}


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr("heedful.tables.delimited.CHUNK_ROWS", 400)
    return lambda: monkeypatch.setattr("heedful.tables.mapped.BLOCK_ROWS", 600)


@pytest.fixture
def folder(tables, tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def understood(folder, settings):
    """All that a network would be given, by patient and time."""
    settings = GramSettings.of(settings)
    dataset = read_dataset(Source(folder), GramModel.TASK.layout(settings))
    model = GramModel.create(dataset, settings, 0)
    cohort, examples, encoder, found = model.split.examples.cohort, model.examples, model.task.encoder, {}
    for part, rows in model.split.parts.items():
        for n in rows.tolist():
            visits = range(model.histories.starts[n], model.histories.ends[n])
            found.setdefault((cohort.patient_ids[examples.patients[n]], examples.times[n]), []).append(
                (
                    part,
                    [cohort.codes.array[model.histories.visits[visit]].tolist() for visit in visits],
                    np.nan_to_num(model.histories.values[visits.start : visits.stop], nan=-1).tolist(),
                    examples.labels.array[examples.positives[n]].tolist(),
                    model.series.entries(n),
                )
            )
    fitted = [own.model_dump() for own in (*encoder.measures.every, *encoder.attributes.every)]
    return found, dataset.digest(), dataset.summary.model_dump(), encoder.nodes.ids, fitted, cohort


@pytest.mark.parametrize(
    "settings",
    [
        {"attributes": "*,-part", "window": 3},
        {"labels": "outcomes", "visits": False, "values_window": 2},
        {"horizon_days": 200, "split": "time", "measurements": "none"},
        {"onset": "CCS:108", "horizon_days": "100,300"},
        {"outcome": "ending", "attributes": "ward", "split": "column:part", "measurements": "none"},
    ],
)
def test_tables_read_in_parts_give_the_same_examples(folder, tiny_blocks, home, settings):
    *whole, _, in_memory = understood(folder, settings)
    assert not home.exists()
    tiny_blocks()
    *in_parts, _, cohort = understood(folder, settings)
    assert len(whole[0]) > 100
    assert in_parts == whole
    assert cohort.patient_ids.ids != in_memory.patient_ids.ids == sorted(cohort.patient_ids)
    assert not max(cohort.visits.values, cohort.measurements.times, key=len).flags.writeable
    assert not list((home / "scratch").iterdir())


def test_a_part_may_have_no_row_of_a_table(tables, tmp_path, monkeypatch):
    for name, n_patients in (("visits", 2), ("measurements", 25), ("outcomes", 25)):
        own = tables[name][tables[name]["patient_id"] < f"synthetic-{n_patients:05d}"]
        own.to_csv(tmp_path / f"{name}.csv", index=False)
    *whole, _ = understood(tmp_path, settings := {"labels": "outcomes", "attributes": "nights"})
    monkeypatch.setattr("heedful.tables.mapped.BLOCK_ROWS", 20)
    assert list(understood(tmp_path, settings)[:-1]) == whole


def test_one_row_decides_how_the_dates_of_every_part_are_read(tiny_blocks):
    tiny_blocks()
    times = ["01/02/2020", "01/03/2020"] * 1_000
    visits = pd.DataFrame({"patient_id": np.arange(2_000) // 2, "time": ["13/01/2020", *times[1:]], "code": "I10"})
    assert created("gram", visits)[1].period == "The first date is 2020-01-13, and the last 2020-03-01."
    visits.loc[100::100, "time"] = "soon"
    with pytest.raises(UserError, match=r"row \d+01 \(and at least \d more\): 'time' is not a date"):
        created("gram", visits)
    with pytest.raises(UserError, match="has no usable rows: all are visits rows with no time"):
        created("gram", visits.assign(time=""))


def test_a_large_cohort_has_bounded_held_out_parts_and_baselines(folder, tiny_blocks, monkeypatch, tmp_path):
    tiny_blocks()
    monkeypatch.setattr("heedful.tasks.diagnoses.splitting.MAX_HELD_OUT", 50)
    monkeypatch.setattr("heedful.tasks.diagnoses.baselines.MAX_EXAMPLES", 300)
    monkeypatch.setattr("heedful.tasks.diagnoses.fitting.SAMPLED_ROWS", 1_000)
    settings = QUICK | {"labels": "outcomes", "subgroups": "ward", "attributes": "ward"}
    result = heedful.train("gram", folder, settings=settings, output=tmp_path / "model", device="cpu")
    assert 30 < result.data.counts["test examples"] < 70
    assert any(note.startswith("The baselines are fitted on a random") for note in result.data.notes)
    assert heedful.evaluate(tmp_path / "model", folder).metrics == nearly(result.metrics)
    assert len(created("gram", folder, labels="outcomes", test_share=0.3)[0].split.parts[Part.TEST]) > 130


def test_histories_are_kept_privately_and_used_until_the_files_change(
    folder, tiny_blocks, monkeypatch, tmp_path, home, run
):
    def trained(**given):
        settings = (
            QUICK
            | {"labels": "outcomes", "refit": False, "attributes": "ward", "epochs": 1, "measurements": "*rate"}
            | given
        )
        result = heedful.train("dipole", folder, settings=settings, output=tmp_path / str(time.time_ns()), device="cpu")
        return result.metrics, result.data.model_dump(), result.risks

    reads = []
    monkeypatch.setattr(
        "heedful.pipelines.training.preparation.read_dataset", lambda *given: reads.append(1) or read_dataset(*given)
    )
    tiny_blocks()
    first = trained()
    assert (trained(), len(reads)) == (first, 1)
    assert (trained(learning_rate=0.01) != first, len(reads)) == (True, 1)
    (entry,) = histories.kept()
    assert {path.stat().st_mode & 0o077 for path in (entry.folder, *entry.folder.iterdir())} == {0}

    stat, text = (file := folder / "outcomes.csv").stat(), file.read_text()
    file.write_text(text.replace("readmitted,0", "readmitted,1", 40))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    changed = trained()
    assert (changed != first, len(reads), len(list(histories.kept()))) == (True, 2, 1)

    (entry.folder / "visits.values.npy").write_bytes(b"\x93NUMPY")
    assert (trained(), len(reads)) == (changed, 3)
    assert "holds the histories of 1 data set" in run("histories").out
    assert "Removed the histories of 1 data set" in run("histories", "--clear").out
    assert not list((home / "histories").glob("*/*"))


def test_histories_expire_and_those_of_small_tables_are_not_kept(folder, tiny_blocks, monkeypatch, tmp_path):
    def trained():
        settings = QUICK | {"labels": "outcomes", "refit": False, "epochs": 1, "measurements": "none"}
        heedful.train("dipole", folder, settings=settings, output=tmp_path / str(time.time_ns()), device="cpu")
        return [entry.folder.name for entry in histories.kept()]

    for name, days in (("a" * 32, 8), ("b" * 32, 6)):
        (old := histories.root() / name).mkdir(parents=True)
        os.utime(old, (time.time() - days * 86_400,) * 2)
    assert trained() == ["b" * 32]
    tiny_blocks()
    monkeypatch.setenv(histories.DAYS, "0")
    assert trained() == []
