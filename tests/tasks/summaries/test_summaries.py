import pytest

import heedful
from heedful.errors import UserError
from heedful.tasks.summaries import sample
from heedful.tasks.summaries.rouge import Passage
from tests.helpers import created, reasons_of, scores_of

ABSTRACTS = sample.generate(60)["documents"]
SENTENCES = [
    "We enrolled 40 people.",
    "We found that exercise reduced pain in children.",
    "",
    "In children, exercise reduced pain.",
    "In nurses, aspirin reduced fatigue.",
]
pytestmark = pytest.mark.xdist_group("crsum")


def test_rouge_is_against_the_closest_reference():
    ours, references = (
        Passage(["the", "cat", "sat", "on", "the", "mat"]),
        [Passage(t.split()) for t in ("dog", "the mat the cat")],
    )
    assert ours.rouge(references) == pytest.approx([2 * 4 / 10, 2 * 2 / 8, 2 * 2 / 10])


def test_a_summary_does_not_say_one_thing_twice(trained):
    predictor = trained("crsum").predictor
    assert len(predictor.predict({"sentences": SENTENCES}).predictions) == 1
    summary = predictor.predict({"sentences": SENTENCES, "k": 2}).predictions
    assert "4" in [own.label for own in summary] and all(own.name == SENTENCES[int(own.label)] for own in summary)
    every = scores_of(predictor.predict({"sentences": SENTENCES, "k": 9}))
    *_, repeat, wordless = every
    assert len(every) == 5 and wordless == "2" and repeat in "13" and every[repeat] > every["0"]
    assert list(scores_of(predictor.predict({"sentences": SENTENCES, "candidates": ["0", "1", "3"]})))[-1] == "0"


def test_a_removed_sentence_is_not_chosen_and_the_others_score_as_if_it_were_deleted(trained):
    predictor = trained("crsum").predictor
    masked = scores_of(predictor.predict({"sentences": SENTENCES, "without": ["/sentences/1"], "k": 9}))
    deleted = scores_of(predictor.predict({"sentences": SENTENCES[:1] + SENTENCES[2:], "k": 9}))
    assert [masked[n] for n in "0234"] == pytest.approx([deleted[n] for n in "0123"], abs=1e-5) and "1" not in masked
    unknown = predictor.predict({"sentences": SENTENCES, "candidates": ["5", "x", "0"]})
    assert {"/candidates/0", "/candidates/1"} <= reasons_of(unknown).keys()


def test_several_summaries_of_an_id_are_references_and_their_length_sets_k():
    rows = ABSTRACTS.assign(summary=ABSTRACTS["text"].str[:110])
    rows = rows.reindex([*rows.index, *rows.index[:5]]).reset_index(drop=True)
    rows.loc[60:, "summary"], rows.loc[60:, "text"] = "Another summary.", ""
    model, summary = created("crsum", rows)
    assert (summary.counts["documents"], sum(map(len, model.split.examples.references)), model.task.length) == (
        60,
        65,
        3,
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"summary": ""}, "all are documents rows with no summary"),
        ({"summary": "zzz"}, "No 'summary' shares a word"),
        ({"text": ABSTRACTS["summary"], "summary": ABSTRACTS["text"]}, "swapped"),
    ],
)
def test_a_bad_table_gets_a_message_that_names_the_cause(changes, message):
    with pytest.raises(UserError, match=message):
        heedful.check("crsum", ABSTRACTS.assign(**changes))
