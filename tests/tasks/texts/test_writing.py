import re

import numpy as np
import pandas as pd
import pytest
import sacrebleu

import heedful
from heedful.errors import RequestError, UserError
from heedful.features.splits import Part
from heedful.features.tokens import Tokens
from heedful.tasks.pictures.files import as_base64
from heedful.tasks.texts import sample
from heedful.tasks.texts.bounds import repeats_in
from heedful.tasks.texts.evaluation import baseline_texts, judged, pool_for, tf_idf
from heedful.tasks.texts.repetition import repetition
from tests.helpers import created, reasons_of, scores_of, text_in

SHORTHAND = {word: short for meanings in sample.MEANINGS for short, word in meanings.items()}
TITLES = sample.sentences(100)


def group(name):
    return pytest.mark.xdist_group(name)


def most_attended(nodes):
    return max(nodes, key=lambda node: node.attention)


def explained(predictor, requests):
    return [own.predictions[0] for own in predictor.predict([own | {"explain": "attention"} for own in requests])]


@pytest.mark.parametrize("name", [pytest.param(name, marks=group(name)) for name in ("bahdanau", "luong", "ava")])
def test_attention_recovers_which_word_was_translated_and_a_new_code_is_copied(trained, name):
    pairs = sample.sentences(40, seed=1)
    predictions = explained(trained(name).predictor, [{"source": own} for own in pairs["source"]])
    assert np.mean([own.label == target for own, target in zip(predictions, pairs["target"], strict=True)]) > 0.75
    tokens = [token for own in predictions for token in own.tokens if token.text in SHORTHAND]
    assert (
        np.mean([most_attended(token.evidence).name == SHORTHAND[token.text] for token in tokens]) > 0.65
    )  # by chance, 0.2


@group("sat")
def test_attention_recovers_where_a_ball_is(trained):
    places = np.random.default_rng(1).integers([[0, 0], [4, 0]], [[3, 7], [7, 7]], (20, 2, 2))
    requests = [{"image": as_base64(sample.picture(["red", "blue"], own))} for own in places]
    found = [
        [most_attended(token.evidence).input for token in own.tokens if token.text in ("red", "blue")]
        for own in explained(trained("sat").predictor, requests)
    ]
    assert (
        np.mean([own == [f"/image#{7 * y + x}" for x, y in due] for own, due in zip(found, places, strict=True)]) > 0.75
    )


@group("logwriter")
def test_attention_recovers_the_channel_and_the_value_that_stand_out(trained):
    rng, names = np.random.default_rng(1), list(sample.CHANNELS) * 10
    made = [sample.readings(rng, name, rng.choice(list(sample.EVENTS)), rng.choice(sample.TIMES)) for name in names]
    predictions = explained(trained("logwriter").predictor, [{"series": series} for series, _ in made])
    found = [most_attended(most_attended(own.tokens[1].evidence).parts).input for own in predictions]
    assert (
        np.mean([own == f"/series/{name}/{due}" for own, name, (_, due) in zip(found, names, made, strict=True)]) > 0.75
    )


@group("bahdanau")
def test_texts_differ_and_come_best_first_and_a_reason_names_its_word(trained):
    predictor, request = trained("bahdanau").predictor, {"source": "chr ok QX7420 blk lg"}
    (best,), texts = predictor.predict(request).predictions, scores_of(predictor.predict(request | {"k": 3}))
    assert (best.label, len(texts)) == ("Large black oak chair (model QX7420).", 3)
    assert next(iter(texts)) == best.label and list(texts.values()) == sorted(texts.values(), reverse=True)
    assert best.reasons[0].text == 'The word "QX7420", for "QX7420"'
    assert 0 < sum(token.score for token in best.tokens) - best.score < 0.1  # the end's
    assert list(scores_of(predictor.predict(request | {"exclude": [best.label]}))) == list(texts)[1:2]
    assert "QX7420" not in predictor.predict(request | {"without": ["/source#7-13"]}).predictions[0].label
    shorter = predictor.predict({"source": "chr ok blk lg", "candidates": [best.label]}).predictions[0]
    assert best.score - shorter.score == pytest.approx(best.evidence[2].effect, abs=1e-4)


@group("bahdanau")
@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({}, "/source"),
        ({"source": "?!"}, "/source"),
        ({"source": "a " * 201}, "/source"),
        ({"source": "lg", "candidates": ["Large", "a," * 101]}, "/candidates/1"),
    ],
)
def test_a_source_or_a_text_that_cannot_be_read_is_refused(trained, request_, field):
    with pytest.raises(RequestError) as refusal:
        trained("bahdanau").predictor.predict(request_)
    assert refusal.value.field == field


@group("bahdanau")
def test_every_row_is_answered_and_no_rare_word_is_stored(trained, tmp_path):
    model, table = trained("bahdanau"), pd.DataFrame({"source": ["lg chr", "", "lg chr", "a " * 300]})
    tally = heedful.score(model.folder, table, tmp_path / "out.csv")
    assert (tally.scored, tally.refused, len(pd.read_csv(tmp_path / "out.csv"))) == (2, 2, 4)
    stored = text_in(model.folder).lower()
    assert "bamboo" in stored and not any(
        own.lower() in stored for own in model.data["pairs"]["source"].str.extract(r"(\w+\d)")[0]
    )
    assert reasons_of(model.predictor.predict({"source": "lg", "series": {"a": [1]}})).keys() == {"/series"}


def test_a_sources_references_and_a_groups_sources_stay_in_one_part():
    pairs = pd.concat(
        [TITLES, TITLES.assign(target="Another."), TITLES.assign(source=TITLES["source"].str.upper() + "!")]
    )
    split = created("luong", pairs)[0].split
    assert sorted(split.examples.references.lengths) == [1] * 100 + [2] * 100
    parts = [set(split.examples.frame["value"].iloc[split.parts[part]].str.lower().str.strip("!")) for part in Part]
    assert (sum(map(len, parts)), sum(map(len, split.parts.values()))) == (100, 200)
    split = created("luong", TITLES.assign(patient_id=np.arange(100) // 4))[0].split
    assert sum(split.examples.frame["group"].iloc[rows].nunique() for rows in split.parts.values()) == 25
    with pytest.raises(UserError, match=r"row 3: 'target' has more than 200 words"):
        created("luong", TITLES.assign(target=TITLES["target"].mask(TITLES.index == 2, "a " * 201)))


def test_bleu_and_chrf_are_sacrebleus_under_any_weights():
    texts = ["A dog runs on the grass.", "Two men, at the stove, cook.", "A girl"]
    references = [
        ["A dog is running on the grass.", "The dog runs on grass."],
        ["Two men are at the stove."],
        ["A girl sits."],
    ]
    metrics, drawn = judged(texts, references), [0, 0, 1, 2]
    streams = [[[*references[n], None][place] for n in drawn] for place in (0, 1)]
    for name, measure in (("bleu", sacrebleu.corpus_bleu), ("chrf", sacrebleu.corpus_chrf)):
        assert metrics[name].under(np.array([[2.0, 1, 1]])) == pytest.approx(
            measure([texts[n] for n in drawn], streams).score
        )


def test_no_baseline_answers_with_a_sources_own_text():
    pairs = created("luong", TITLES)[0].split.examples
    for examples in (pairs, type(pairs)(**vars(pairs) | {"trained_on": None})):
        rows, pool = np.setdiff1d(np.arange(100), pairs.trained_on), pool_for(examples)
        texts = baseline_texts(examples, rows, pool, tf_idf(pairs.frame["value"].iloc[np.append(rows, pool)]))
        assert set(texts["nearest_source"]) <= set(pairs.texts[pool])
        assert not (np.array(list(texts.values())) == pairs.texts[rows]).any()
    alone = baseline_texts(examples, rows[:1], rows[:1], np.ones((2, 1)))
    assert list(alone.values()) == [[""]] * 3


def test_a_repeat_is_a_rare_text_or_a_long_passage_of_one():
    targets = (
        TITLES["target"].mask(TITLES.index < 50, "No finding.") + " " + np.where(TITLES.index < 50, "", "a b c d e f")
    )
    split = created("luong", TITLES.assign(target=targets))[0].split
    pairs, rare = (
        split.examples,
        next(own for own in split.examples.texts[split.parts[Part.TRAINING]] if "model" in own),
    )
    written = ["No finding.", rare.upper(), f"Once {rare[: rare.rindex(' e')]} more", rare[:25]]
    figures, section = repetition(
        pairs, split.parts[Part.TEST][:4], written, seen := pairs.trained_on, pairs.texts[seen]
    )
    own = np.mean(["model" in text for text in pairs.texts[pairs.trained_on]])
    assert figures == {"repeats_rare_text": 0.5, "repeats_own_rare_text": own}
    assert "50.0%" in section.paragraphs[0]


@group("sat")
def test_the_report_says_how_often_a_rare_text_is_repeated(trained):
    model = trained("sat")
    assert re.search(r"repeats a rare training text [\d.]+%", (model.folder / "report.html").read_text())
    assert model.result.figures.keys() == {"repeats_rare_text", "repeats_own_rare_text"}


def test_rows_with_no_group_may_all_be_one_patients():
    pairs = TITLES.assign(group=np.where(TITLES.index < 30, "", TITLES["source_id"]))
    pairs.loc[:29, ["source", "target"]] += " Kowalski"
    model, summary = created("luong", pairs)
    assert "kowa" not in " ".join([*model.task.words, *model.task.source_words, *model.parts]).lower()
    assert any("`group` is empty for 30" in note for note in summary.notes)
    with pytest.raises(UserError, match="only 3 groups, with the sentences whose `group` is empty as one, and"):
        created("luong", pairs.assign(group=["a", "b", *[""] * 98]))


def test_a_text_may_repeat_as_far_as_the_training_texts_or_its_source_do():
    def allows(pairs, source, text):
        model, tokens = created("luong", pairs)[0], Tokens.of([source])
        bounds = model.bounds(tokens, tokens.rows.positions(np.array([0])))
        return bool((repeats_in(Tokens.of([text]).rows) <= bounds[1]).all())

    shouts = TITLES.assign(target=TITLES["target"] + np.where(TITLES.index < 20, "!!!", ""))
    assert [allows(*own, "Wow!!!") for own in ((TITLES, "a"), (shouts, "a"), (TITLES, "no no no"))] == [
        False,
        True,
        True,
    ]
    assert not allows(shouts, "a", "Wow!!!!")


@group("bahdanau")
def test_effects_that_would_take_minutes_are_refused(trained):
    request = {"source": "lg " * 200, "candidates": [f"{n}" + " chair" * 199 for n in range(3)]}
    with pytest.raises(RequestError, match="at most 165 inputs"):
        trained("bahdanau").predictor.predict(request)
