"""Every way of asking gives one score for one person at one time, even where many of their rows share a time."""

import json

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.explain.predictor import Predictor
from heedful.explain.writer import Writer
from heedful.pipelines.registry.references import locate
from heedful.service.served import ServedModels
from heedful.tasks.registry import endpoint_of, model_named, models
from tests.contract.members import MEMBERS
from tests.contract.names import NAMES
from tests.helpers import lines_of
from tests.service.servers import running

K = 3
OVER_HTTP = 40


def leading(scores):
    return np.pad(list(scores)[:K], (0, K))[:K]


def in_answer(answer):
    return leading(prediction["score"] for prediction in answer["predictions"])


def measured_by(action, monkeypatch):
    """The scores that the metrics came from."""
    found, scores = [], Predictor.scores

    def recorded(self, requests):
        for own in scores(self, requests):
            found.append(leading(own.values()))
            yield own

    with monkeypatch.context() as patch:
        patch.setattr(Predictor, "scores", recorded)
        action()
    return np.array(found)


def served(name, bundle, requests):
    """A service takes seconds to start, so only one member is asked through a socket."""
    task = models()[MEMBERS[name].model]
    if name != next(iter(MEMBERS)):
        worker = ServedModels([locate(bundle)])
        return [
            json.loads(own.body) for request in requests for own in worker.respond(task, [json.dumps(request).encode()])
        ]
    with running(bundle.parent / "service", "serve", bundle) as (client, _):
        return [client.post(endpoint_of(task), json=request).json() for request in requests]


@pytest.mark.parametrize("name", NAMES)
def test_training_evaluate_tables_requests_and_http_agree(name, tmp_path, monkeypatch):
    member, bundle = MEMBERS[name], tmp_path / "bundle"
    data = member.task.tied(member.task.generate(signal=True))
    settings = member.settings_with(epochs=2, window=4, refit=False)
    in_training = measured_by(lambda: heedful.train(member.model, data, settings=settings, output=bundle), monkeypatch)
    first, rows = next(iter(data.items()))
    other_data = data | {first: pd.concat([rows, rows[:1]])}  # so that it is not known as the training data
    in_evaluate = measured_by(lambda: heedful.evaluate(bundle, other_data), monkeypatch)

    requests, of_tables = [], []
    for table, by_id in member.task.snapshots(data):
        others = dict(table) if isinstance(table, dict) else {first: table}
        heedful.score(bundle, others.pop(first), tmp_path / "table.jsonl", k=K, explain="none", tables=others)
        answers = {answer["id"]: answer for answer in lines_of(tmp_path / "table.jsonl")}
        requests += [request | {"k": K, "explain": "none"} for request in by_id.values()]
        of_tables += [in_answer(answers[id_]) for id_ in by_id]
    (tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, requests)))
    heedful.score(bundle, tmp_path / "requests.jsonl", tmp_path / "answers.jsonl")
    of_requests = np.array(list(map(in_answer, lines_of(tmp_path / "answers.jsonl"))))
    some = slice(None, None, len(requests) // OVER_HTTP)
    over_http = list(map(in_answer, served(name, bundle, requests[some])))

    assert np.array(of_tables) == pytest.approx(of_requests, abs=1e-5)
    assert np.array(over_http) == pytest.approx(of_requests[some], abs=1e-5)
    depth = 1 if issubclass(model_named(member.model), Writer) else K  # metrics read only its first text
    for measured in (in_training, in_evaluate):
        assert len(np.unique(measured, axis=0)) > 20
        assert max(np.abs(of_requests - scores)[:, :depth].max(1).min() for scores in measured) < 1e-5
