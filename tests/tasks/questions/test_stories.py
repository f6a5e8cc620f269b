import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.features.splits import Part
from heedful.tasks.questions import sample
from tests.contract.pictures import PROBES
from tests.helpers import created, quickly_trained, reasons_of, scores_of, text_in

pytestmark = pytest.mark.xdist_group("can")


def test_it_asks_back_only_when_it_must_and_the_reply_moves_its_attention(tmp_path):
    result = heedful.train("can", sample.stories(), settings={"refit": False, "epochs": 20}, output=tmp_path / "m")
    assert min(result.metrics[name] for name in ("asks_when_open", "answers_when_clear", "supporting_fact")) > 0.9
    request = {"question": "Where is the pump?", "story": sample.STORY["story"]}
    rows = [request, *(request | {"feedback": f"The {colour} one."} for colour in ("red", "blue"))]
    rows.append(request | {"story": request["story"].replace("blue pump", "red pump")})
    back, *answers = (response.predictions[0] for response in heedful.load(tmp_path / "m").predict(rows))
    assert (back.label, back.asks) == ("Which pump do you mean?", True)
    attended = [np.argmax([node.attention for node in own.evidence[:3]]) for own in answers]
    assert [(own.label, own.asks) for own in answers] == [("lab", None), ("clinic", None), ("clinic", None)]
    assert attended == [0, 2, 2]
    heedful.score(tmp_path / "m", pd.DataFrame(rows), tmp_path / "out.csv", k=1)
    assert pd.read_csv(tmp_path / "out.csv")["asks"].notna().tolist() == [True, False, False, False]


def test_a_story_and_its_continuations_stay_in_one_part():
    short = sample.stories(60)
    rows = pd.concat([short, short.assign(story=short["story"].str.upper() + "\nThen it rained.")])
    split = created("can", rows)[0].split
    stories = split.examples.frame["value"].str.lower().str.partition("\n")[0]
    assert sum(stories[split.parts[part]].nunique() for part in Part) == short["story"].nunique()
    assert sum(map(len, split.parts.values())) == len(split.examples)


def test_spellings_of_an_answer_are_one_and_nothing_rare_is_stored(tmp_path):
    rows = sample.stories(100).replace("ward", "Main ward")
    rows.loc[::3, "answer"] = rows["answer"].str.upper().str.replace(" ", "  ")
    rows.loc[:3, ["story", "answer"]] = "Okafor went to Lagos.", "Lagos"
    heedful.train("can", rows, settings={"epochs": 1}, output=tmp_path)
    assert {label for label in heedful.load(tmp_path).scorer.task.labels.ids if "?" not in label} == {
        *sample.PLACES,
        "Main ward",
    } - {"ward"}
    assert not any(word in text_in(tmp_path).lower() for word in ("okafor", "lagos", "pump went to"))


def test_an_answer_that_the_question_offers_need_never_have_been_seen():
    rows, rng = sample.stories(150, signal=False), np.random.default_rng(0)
    first, second = (pd.Series(rng.integers(10**6, size=100)).astype(str) for _ in range(2))
    rows.loc[:99, "question"], rows.loc[:99, "answer"] = "Is it in " + first + " or the " + second + " today?", second
    _, predictor = quickly_trained("can", rows, epochs=6)
    request = {"question": "Is it in Oslo or the Hague today?", "story": "It went.", "k": 99}
    offered, plain, broken = predictor.predict(
        [request, request | {"question": "Where?"}, request | {"without": ["/question#21-26"]}]
    )
    assert (offered.predictions[0].label, sum(scores_of(offered).values()) <= 1.0001) == ("hague", True)
    assert "hague" not in {*scores_of(plain), *scores_of(broken)} and "oslo" in scores_of(broken)


def test_a_field_for_another_model_is_named(trained):
    predictor = trained("can").predictor
    assert list(reasons_of(predictor.predict(sample.STORY | {"image": PROBES[0]["image"]}))) == ["/image"]
    with pytest.raises(RequestError, match="This model reads a story"):
        predictor.predict(PROBES[0])
    with pytest.raises(RequestError, match="may have 1,000 sentences"):
        predictor.predict(sample.STORY | {"story": "It went.\n" * 1_100})


def test_babi(tmp_path):
    story = "1 Al{0} left.\n2 Bo ran.\n3 Who left? \tal\t1\n4 Cy hid.\n5 Who hid?\tcy\t4 2\n"
    for name, numbers in (("qa1_train.txt", range(30)), ("qa1_test.txt", range(30, 35))):
        (tmp_path / name).write_text("".join(map(story.format, numbers)))
    model, summary = created("can", tmp_path, format="babi", split="column:part")
    found = model.split.examples.frame.set_index("id").loc["qa1_test:5"]
    assert (found["value"], found["answer"], found["supporting"]) == ("Al30 left.\nBo ran.\nCy hid.", "cy", "2 3")
    assert summary.counts["test questions"] == 10
    (tmp_path / "qa2.txt").write_text("story,question")
    with pytest.raises(UserError, match=r"qa2\.txt, line 1 is not like"):
        created("can", tmp_path, format="babi")


def test_a_sentence_without_words_is_listed_as_ignored(trained):
    request = {"question": "Where is the pump?", "sentences": ["...", "The red pump went to the lab."]}
    assert [entry.input for entry in trained("can").predictor.predict(request).ignored] == ["/sentences/0"]
