"""Bundles from every format still give the answers that were recorded with them."""

import html
import json
import subprocess
import sys
from pathlib import Path

import pytest

import heedful
from heedful.bundle import FORMAT_VERSION, read_manifest
from heedful.pipelines.registry.references import locate
from heedful.service.served import ServedModel
from heedful.tasks.registry import model_named, models
from tests.contract.members import MEMBERS
from tests.helpers import lines_of, nearly

BUNDLES = Path(__file__).parent / "bundles"


RECORDED = sorted(BUNDLES.glob("*/*"))


def test_each_model_has_a_bundle_of_its_latest_format():
    formats = {(m.model, m.format_version, m.model_format) for m in map(read_manifest, RECORDED)}
    assert formats >= {(model, FORMAT_VERSION, model_named(model).FORMAT_VERSION) for model in models()}
    assert formats >= {
        (model, version, 1) for model in ("dipole", "gram", "dkn", "acf", "dattn") for version in (1, 2, 3)
    }


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_stored_bundle_gives_its_recorded_answers(folder):
    served = ServedModel.load(locate(folder))
    for line in (folder / "recorded.jsonl").read_text(encoding="utf-8").splitlines():
        recorded = json.loads(line)
        answer = json.loads(served.predictor.predict(recorded["request"]).model_dump_json())
        assert all(entry in answer["ignored"] for entry in recorded["response"]["ignored"])
        assert without_words(answer["predictions"]) == nearly(without_words(recorded["response"]["predictions"]))
    for among in ("inputs", "labels"):
        directory = served.directory(among)
        assert all(id_ in directory.search(id_, 12).ids for id_ in directory.ids[-1:])
    assert served.record.result.verdict.split(" (")[0] in html.unescape(served.report.html)


def test_every_models_bundle_scores_in_a_new_process_without_mlflow_or_bentoml(tmp_path):
    script = """
import json, sys
sys.modules["mlflow"] = sys.modules["bentoml"] = None
import heedful
for folder, request in json.load(sys.stdin):
    print(heedful.load(folder).predict(request).predictions[0].score)
"""
    folders = {read_manifest(folder).model: folder for folder in RECORDED}.values()
    firsts = [lines_of(folder / "recorded.jsonl")[0] for folder in folders]
    given = json.dumps([(str(folder), first["request"]) for folder, first in zip(folders, firsts, strict=True)])
    run = subprocess.run([sys.executable, "-c", script], input=given, capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert list(map(float, run.stdout.split())) == nearly(
        [own["response"]["predictions"][0]["score"] for own in firsts]
    )


def without_words(nodes):
    """Which of a review's words are shown, and how a prediction is put into words, is no part of a bundle."""
    return [
        {
            key: without_words(value) if key in ("evidence", "parts") else value
            for key, value in node.items()
            if key not in ("reasons", "rating") and (key != "parts" or "text" not in node)
        }
        for node in nodes
    ]


@pytest.mark.parametrize("model", ["gram", "dkn"])
def test_a_bundle_of_the_first_format_registers_and_is_measured_as_it_was(model, run):
    folder = BUNDLES / "format-1" / model
    recorded = json.loads(run("register", folder, "--json").out)
    data = MEMBERS[model].task.generate(signal=True)
    if read_manifest(folder).refitted:
        with pytest.raises(heedful.UserError, match="as late as all of these"):
            heedful.evaluate(model, data)
    else:
        measured = heedful.evaluate(model, data)
        assert (measured.metrics, measured.baselines) == nearly((recorded["metrics"], recorded["baselines"]), 1e-3)
