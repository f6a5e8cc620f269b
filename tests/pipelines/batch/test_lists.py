"""`--top`, `--per` and `--label`."""

import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.tasks.diagnoses import sample
from tests.helpers import lines_of, scores_of, table
from tests.test_stored_formats import BUNDLES

GRAM = BUNDLES / "format-2" / "gram"
VISITS = sample.generate(90)["visits"]


@pytest.mark.parametrize("workers", [None, 1])
def test_the_highest_come_first_with_their_date_and_reasons_and_errors_stay(tmp_path, monkeypatch, workers):
    monkeypatch.setattr("heedful.pipelines.batch.inputs.EXPLAINED_REQUESTS", 20)
    monkeypatch.setattr("heedful.pipelines.batch.forms.PIECE_BYTES", 1_000)
    visits = pd.concat([table("patient_id,time,code\nlost,,I10\nuncoded,2020-01-01,zzz"), VISITS])
    heedful.score(GRAM, visits, tmp_path / "all.csv", label="I50.9", explain="none")
    tally = heedful.score(GRAM, visits, tmp_path / "top.csv", label="I50.9", top="10%", workers=workers)
    every, top = pd.read_csv(tmp_path / "all.csv"), pd.read_csv(tmp_path / "top.csv")
    assert list(every.columns) == ["id", "rank", "label", "name", "score", "evidence", "ignored", "error"]
    assert (tally.scored, tally.refused) == (9, 2)
    assert top["id"].tolist() == [*every.nlargest(9, "score")["id"], "lost", "uncoded"]
    assert top["time"][:9].tolist() == VISITS.groupby("patient_id")["time"].max()[top["id"][:9]].tolist()
    assert top["reason_1"][:9].str.contains("heart failure", case=False).all()
    assert set(top["evidence"][:9]) == {"[]"}


def test_each_visit_is_scored_from_what_was_known_then(tmp_path):
    visits = table("""
        patient_id,visit_id,time,code
        p,c,13/03/2020,I10
        p,a,13/01/2020,I21.4
        p,b1,13/02/2020,I50.9
        p,b2,13/02/2020,E11.21
    """)
    heedful.score(GRAM, visits, tmp_path / "out.jsonl", per="visit", label="CCS:108")
    answers = lines_of(tmp_path / "out.jsonl")
    assert [(answer["id"], answer["visit_id"], answer["time"]) for answer in answers] == [
        ("p", row.visit_id, row.time) for row in visits.iloc[[1, 2, 3, 0]].itertuples()
    ]
    dates = {"I21.4": "2020-01-13", "I50.9": "2020-02-13", "E11.21": "2020-02-13", "I10": "2020-03-13"}
    history = [{"time": date, "codes": [code]} for code, date in dates.items()]
    expected = heedful.load(GRAM).predict([{"history": history[:n], "candidates": ["CCS:108"]} for n in (1, 3, 3, 4)])
    assert [answer["predictions"][0]["score"] for answer in answers] == pytest.approx(
        [scores_of(response)["CCS:108"] for response in expected], abs=1e-6
    )


def test_the_top_of_a_file_of_requests(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"history": []}\n\n{"history": [{"codes": ["I50.9"]}]}\n{"history": []}\n')
    heedful.score(GRAM, tmp_path / "in.jsonl", tmp_path / "out.parquet", top=2, label="CCS:108", reasons=1)
    rows = pd.read_parquet(tmp_path / "out.parquet")
    assert (rows["id"].tolist(), rows.filter(like="reason").shape) == (["line 3", "line 1"], (2, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": "0.1"}, "--top takes"),
        ({"top": "120%"}, "--top takes"),
        ({"per": "day"}, "patient or visit"),
        ({"label": "nothing"}, "not one that this model can predict"),
        ({"output_table": "risks"}, "give --output a URL"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        heedful.score(GRAM, VISITS, tmp_path / "out.csv", **options)
