"""What every model promises."""

import copy
import json
import random
from collections import defaultdict

import numpy as np
import pytest
import torch

import heedful
from heedful.bundle import read_bundle
from heedful.explain.effects import walk
from heedful.explain.faithfulness import attended_in
from heedful.explain.predictor import Predictor
from heedful.explain.writer import Writer
from heedful.features.splits import Part
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer
from heedful.tasks.registry import models
from tests.contract.members import MEMBERS
from tests.contract.names import NAMES
from tests.damage import damaged_json
from tests.helpers import created, nearly, scores_of

PARTIAL_KINDS = ("word", "character", "region", "value")  # only the leading ones may be listed
ONE_OF_EACH = [name for name in NAMES if name.values[0] in models()]


@pytest.fixture(params=NAMES)
def model(request, trained):
    return trained(request.param)


def test_every_model_is_a_member():
    assert {member.model for member in MEMBERS.values()} == set(models())


def test_learns_a_planted_signal(model):
    gain = model.result.gains[model.member.naive_baseline][model.member.metric]
    assert gain.gain > model.member.least_gain
    assert gain.low > 0


@pytest.mark.parametrize("name", NAMES)
def test_learns_nothing_from_noise(name, tmp_path):
    member = MEMBERS[name]
    result = heedful.train(
        member.model, member.task.generate(signal=False), settings=member.settings, output=tmp_path / "m"
    )
    gain = result.gains[member.naive_baseline][member.metric]
    assert gain.low < 0 or gain.gain < member.least_gain / 5


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("name", NAMES)
def test_a_training_step_equals_the_predictor_on_the_prefix(name, preset):
    member, rng = MEMBERS[name], np.random.default_rng(0)
    settings = member.settings_with(preset=preset, window=4)
    prepared, _ = created(member.model, member.task.tied(member.task.generate(signal=True)), **settings)
    network = prepared.new_network(rng).eval().requires_grad_(False)
    torch.manual_seed(0)
    for weights in network.parameters():
        weights += 0.05 * torch.randn_like(weights)  # so that no term is still zero
    predictor = Predictor(prepared.open(prepared.contents(network), prepared.settings, torch.device("cpu")), name)
    for examples in prepared.plan(Part.TRAINING, rng)[:4]:
        requests, expected = zip(*member.task.training_step(prepared, network, examples, rng), strict=True)
        responses = predictor.predict([{**request, "explain": "none"} for request in requests])
        assert [scores_of(response) for response in responses] == [pytest.approx(e, abs=1e-4) for e in expected]


def test_batch_mates_padding_and_explain_change_nothing(model):
    alone = [scores_of(model.predictor.predict(probe)) for probe in model.probes]
    for explain in ("none", "attention"):
        together = model.predictor.predict([{**probe, "explain": explain} for probe in model.probes[::-1] * 3])
        assert [scores_of(response) for response in together] == [pytest.approx(s, abs=1e-5) for s in alone[::-1] * 3]


def test_requests_in_a_batch_get_the_answers_that_they_get_alone(model):
    rng, requests = random.Random(0), []
    for probe, response in zip(model.probes, model.predictor.predict(model.probes), strict=True):
        inputs = [node.input for node in walk(response.predictions[0].evidence) if node.input]
        requests += [probe | {"explain": "none", "without": rng.sample(inputs, 1)} for _ in range(5)]
        requests += [probe, probe | {"exclude": [response.predictions[0].label], "k": 2}]
    requests += [damaged_json(copy.deepcopy(rng.choice(requests)) | {"explain": "none"}, rng) for _ in range(300)]
    requests = [json.dumps(request) for request in rng.sample(requests, len(requests))]
    alone = [next(model.predictor.answer([request])).model_dump() for request in requests]
    assert [answer.model_dump() for answer in model.predictor.answer(requests)] == nearly(alone, 1e-5)
    assert 30 < sum("error" not in answer for answer in alone) < len(alone)


def test_other_candidates_change_nothing(model):
    for probe in model.probes:
        for label, score in scores_of(model.predictor.predict(probe)).items():
            assert scores_of(model.predictor.predict(only(probe, label))) == {label: pytest.approx(score, abs=1e-5)}


def only(probe, label):
    given = [c for c in probe.get("candidates", []) if isinstance(c, dict) and c["item_id"] == label]
    return {**probe, "candidates": given or [label], "explain": "none"}


def deleted(request, pointer):
    place = request = json.loads(json.dumps(request))
    *path, last = (int(step) if step.isdigit() else step for step in pointer.split("/")[1:])
    for step in path:
        place = place[step]
    del place[last]
    return request


def test_effects_equal_real_removals(model):
    effects = []
    for probe in model.probes:
        response = model.predictor.predict({**probe, "k": 2})
        assert all("this model knows" in entry.reason for entry in response.ignored)
        for prediction in response.predictions:
            for node in filter(lambda node: node.input, walk(prediction.evidence)):
                removals = [{**probe, "without": [node.input]}]
                removals += (
                    [] if node.input.startswith("/stored/") or "#" in node.input else [deleted(probe, node.input)]
                )
                for removal in removals:
                    after = scores_of(model.predictor.predict({**removal, "k": 10**6, "explain": "none"}))
                    if prediction.label not in after:
                        after = scores_of(model.predictor.predict(only(removal, prediction.label)))
                    assert prediction.score - after[prediction.label] == pytest.approx(node.effect, abs=1e-4)
                effects.append(node.effect)
    assert max(map(abs, effects)) > 0.05


def test_the_effects_of_each_written_word_equal_real_removals(model):
    effects = []
    for probe, response in zip(model.probes, model.predictor.predict(model.probes), strict=True):
        for prediction in response.predictions:
            claims, asked = defaultdict(list), only(probe, prediction.label) | {"explain": "attention"}
            for n, token in enumerate(prediction.tokens or []):
                assert prediction.label[slice(*token.span)] == token.text
                assert 0 < sum(node.attention for node in token.evidence) < 1 + 1e-4
                for node in filter(lambda node: node.input, walk(token.evidence)):
                    claims[node.input].append((n, token.score - node.effect))
                    effects.append(abs(node.effect))
            for pointer, due in claims.items():
                removal = asked | {"without": [pointer]} if "#" in pointer else deleted(asked, pointer)
                after = model.predictor.predict(removal).predictions[0].tokens
                assert [after[n].score for n, _ in due] == pytest.approx([score for _, score in due], abs=1e-4)
    assert (max(effects, default=0) > 0.05) == isinstance(model.predictor.scorer, Writer)


def test_reasons_are_short_and_equal_real_removals(model):
    for probe in model.probes:
        response = model.predictor.predict(probe | {"explain": "reasons", "explain_top": 10})
        beside_evidence = model.predictor.predict(probe | {"explain_top": 10}).predictions
        for prediction, other in zip(response.predictions[:10], beside_evidence, strict=False):
            sizes = [abs(reason.effect) for reason in prediction.reasons]
            assert (prediction.evidence, sizes) == ([], sorted(sizes, reverse=True)[:3])
            assert prediction.model_dump()["reasons"] == nearly(other.model_dump()["reasons"])
            assert len(prediction.model_dump_json().encode()) <= 2048
            for reason in prediction.reasons:
                assert "/history" not in reason.text
                assert ("lowers" in reason.text) == (reason.effect < 0)
                asked = {"candidates": [prediction.label]} | probe | {"without": reason.inputs, "k": 999}
                after = scores_of(model.predictor.predict(asked | {"explain": "none"}))[prediction.label]
                assert prediction.score - after == pytest.approx(reason.effect, abs=1e-4)
    assert len(model.predictor.predict(model.probes[0] | {"reasons": 1}).predictions[0].reasons) == 1


def test_a_later_prediction_is_explained_as_it_is_among_the_first(model):
    probe = model.probes[0] | {"k": 3, "reasons": 0}
    every = model.predictor.predict(probe | {"explain_top": 3}).predictions
    last = len(every) - 1
    *others, own = model.predictor.predict(probe | {"explain_top": 1, "explain_from": last}).predictions
    assert own.model_dump() == nearly(every[last].model_dump())
    assert own.evidence and not any(other.evidence for other in others)
    assert not any(other.evidence for other in model.predictor.predict(probe | {"explain_from": 3}).predictions)


def test_a_model_is_level_with_itself_on_rows_that_it_has_not_seen(model):
    found = heedful.compare(model.folder, model.folder, model.data)
    own = found.metrics[model.member.metric]
    assert (own.low, own.high) == pytest.approx((0, 0), abs=1e-6)
    assert found.is_no_worse
    assert own.a == pytest.approx(model.result.metrics[model.member.metric], abs=1e-5)


def test_attention_of_siblings_sums_to_one(model):
    uneven = set()
    for response in model.predictor.predict(model.probes):
        evidence = response.predictions[0].evidence
        for siblings in (evidence, *(node.parts or [] for node in walk(evidence))):
            weights = defaultdict(list)
            for node in siblings:
                weights[node.kind] += [] if node.attention is None else [node.attention]
            for kind, values in weights.items():
                assert all(0 <= value <= 1 for value in values)
                assert not values or kind in PARTIAL_KINDS or sum(values) == pytest.approx(1, abs=1e-4)
                uneven |= {kind} if values and np.ptp(values) > 1e-3 else set()
    assert uneven == model.member.attended_kinds


def test_a_bad_request_leaves_its_batch_untouched(model):
    good = model.probes[0]
    first, bad, last = model.predictor.answer([good, {**good, "id": 7, "without": ["/nowhere"]}, good])
    assert (bad.id, bad.error.field) == (7, "/without/0")
    assert [scores_of(first), scores_of(last)] == [
        pytest.approx(scores_of(model.predictor.predict(good)), abs=1e-5)
    ] * 2


def test_faithfulness_removes_things_from_the_very_model_that_predicts(model):
    probe = model.probes[0]
    attended = attended_in(model.predictor, probe)
    n = len(attended.attention)
    whole, *without_each = attended.score(np.vstack([np.ones(n, dtype=bool), ~np.eye(n, dtype=bool)]))
    assert whole == pytest.approx(model.predictor.predict(probe).predictions[0].score, abs=1e-4)
    assert np.ptp(without_each) > 1e-4
    graded = model.result.faithfulness
    assert graded.by["effect"].comprehensiveness > graded.by["random"].comprehensiveness


def test_the_example_and_the_tasks_own_table_are_usable(model, tmp_path):
    example = model.predictor.predict(model.predictor.scorer.example())
    assert example.ignored == []
    assert example.predictions[0].evidence
    name, rows = next(iter(model.data.items()))
    people = rows.iloc[:, 0]
    scorer = model.predictor.scorer
    for own in (name, *(spec.name for spec in scorer.task.person_tables(scorer.settings))):
        rows = model.data[own]
        rows[rows.iloc[:, 0].isin(people.unique()[:3])].to_csv(tmp_path / f"{own}.csv", index=False)
    tally = heedful.score(model.folder, tmp_path, tmp_path / "out.jsonl")
    answers = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert (tally.scored, tally.refused) == (len(answers), 0)
    assert list(dict.fromkeys(answer["id"].partition("@")[0] for answer in answers)) == list(people.unique()[:3])
    assert all(answer["predictions"][0]["evidence"] for answer in answers)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_step_in_half_precision_is_near_one_in_full(name, precision):
    member, gradients = MEMBERS[name], []
    prepared, _ = created(member.model, member.task.generate(signal=True), **member.settings)
    for kind in ("fp32", precision):
        trainer = Trainer(prepared.with_settings({"precision": kind}), 0, ProcessGroup(torch.device("cpu")))
        trainer.scaler = torch.amp.GradScaler("cpu", 16.0, enabled=kind == "fp16")
        trainer.network.eval()
        examples = prepared.plan(Part.TRAINING, np.random.default_rng(0))[0]
        trainer.step(examples, trainer.share_of(examples, np.random.default_rng(0)))
        gradients.append(torch.cat([w.grad.flatten() for w in trainer.learnt if w.grad is not None]))
        prepared = trainer.model
    assert not torch.equal(*gradients)
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_shuffled_rows_and_two_interruptions_give_the_same_model(name, trained, tmp_path, monkeypatch):
    model, train_epoch, calls = trained(name), Trainer.train_epoch, []
    bundle = read_bundle(model.folder)
    n_epochs = len(bundle.record["curve"]) + bundle.manifest.refitted * bundle.record["best_epoch"]

    def interrupted_twice(self, number):
        calls.append(number)
        if len(calls) in (2, n_epochs + 1):
            raise KeyboardInterrupt
        return train_epoch(self, number)

    monkeypatch.setattr(Trainer, "train_epoch", interrupted_twice)
    shuffled = {name: rows.sample(frac=1, random_state=1) for name, rows in model.data.items()}
    options = {"settings": model.member.settings, "output": tmp_path / "out", "resume": True}
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            heedful.train(name, shuffled, **options)
        assert not (tmp_path / "out" / "manifest.json").exists()
    result = heedful.train(name, shuffled, **options)
    assert len(calls) == n_epochs + 2
    assert result.data == model.result.data
    assert not list((tmp_path / "out").glob(".*"))
    if not torch.cuda.is_available():
        assert result.model_dump(exclude={"report"}) == model.result.model_dump(exclude={"report"})
        assert heedful.load(tmp_path / "out").predict(model.probes) == model.predictor.predict(model.probes)
