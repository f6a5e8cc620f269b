import json

import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.tasks.diagnoses import sample
from tests.helpers import lines_of, nearly, scores_of, table

on_gram = pytest.mark.xdist_group("gram")


def scored(model, rows, tmp_path, name="rows.csv", **options):
    rows.to_csv(tmp_path / name, index=False)
    heedful.score(model.folder, tmp_path / name, tmp_path / "out.jsonl", **options)
    return lines_of(tmp_path / "out.jsonl")


def scores_in(answer):
    return nearly({prediction["label"]: prediction["score"] for prediction in answer["predictions"]})


@on_gram
def test_a_patients_rows_meet_from_files_of_any_kind(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("heedful.pipelines.batch.inputs.EXPLAINED_REQUESTS", 7)
    monkeypatch.setattr("heedful.tables.delimited.CHUNK_ROWS", 20)
    gram, rows = trained("gram"), sample.generate(40, seed=3)["visits"].sample(frac=1, random_state=0)
    (folder := tmp_path / "in").mkdir()
    rows[:100].to_csv(folder / "visits_1.csv.gz", index=False)
    rows[100:200].to_parquet(folder / "visits_2.parquet")
    rows[200:].to_json(folder / "visits_3.jsonl", orient="records", lines=True)
    heedful.score(gram.folder, folder, tmp_path / "out.jsonl", k=3)
    answers = lines_of(tmp_path / "out.jsonl")
    assert [answer["id"] for answer in answers] == rows["patient_id"].unique().tolist()
    for answer in answers:
        visits = rows[rows["patient_id"] == answer["id"]].groupby(["time", "system"])["code"].agg(list)
        history = [{"time": time, "system": system, "codes": codes} for (time, system), codes in visits.items()]
        assert scores_of(gram.predictor.predict({"history": history, "k": 3})) == scores_in(answer)
        assert [visit["name"] for visit in answer["predictions"][0]["evidence"]] == [v["time"] for v in history]
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out.jsonl"}


@on_gram
def test_the_whole_input_settles_the_dates_and_a_bad_one_costs_one_patient(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("heedful.pipelines.batch.inputs.EXPLAINED_REQUESTS", 1)
    rows = table("MRN,time,code\n007,01/02/2020,I10\n007,02/01/2020,I50.9\n7,soon,I10\nNA,13/01/2020,I10")
    first, bad, last = scored(trained("gram"), rows, tmp_path, columns={"patient_id": "MRN"})
    assert [visit["name"] for visit in first["predictions"][0]["evidence"]] == ["2020-01-02", "2020-02-01"]
    assert (first["id"], bad["id"], last["id"]) == ("007", "7", "NA")
    assert bad["error"]["message"].startswith("Row 4 has no usable time")
    with pytest.raises(UserError, match="day and month are ambiguous"):
        scored(trained("gram"), rows[:2], tmp_path, columns={"patient_id": "MRN"})


@on_gram
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_table_of_predictions_holds_what_the_responses_do(trained, tmp_path, suffix):
    requests = [
        sample.REQUEST | {"id": "007"},
        {"id": "=1+1", "history": [{"codes": ["I10", "nonsense"]}], "k": 1},
        {"history": 3},
        {"id": -5, "history": [], "candidates": []},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, requests)))
    output = tmp_path / f"out{suffix}"
    assert heedful.score(trained("gram").folder, tmp_path / "in.jsonl", output)[:2] == (3, 1)
    rows = pd.read_csv(output, dtype={"id": str}) if suffix == ".csv" else pd.read_parquet(output)
    assert list(rows.columns) == "id rank label name score reason_1 reason_2 reason_3 evidence ignored error".split()  # noqa: SIM905
    assert rows["id"].tolist() == [*["007"] * 3, "'=1+1" if suffix == ".csv" else "=1+1", "line 3", "-5"]
    expected = trained("gram").predictor.predict(sample.REQUEST).model_dump()["predictions"]
    assert rows["reason_1"][:3].tolist() == [prediction.pop("reasons")[0]["text"] for prediction in expected]
    leading = rows[:3].assign(evidence=rows["evidence"][:3].map(json.loads))
    assert leading[["label", "name", "score", "evidence"]].to_dict("records") == nearly(expected)
    assert rows["rank"][:4].tolist() == [1, 2, 3, 1]
    assert json.loads(rows["ignored"][3])[0]["input"] == "/history/0/codes/1"
    assert json.loads(rows["error"][4])["field"] == "/history"


@on_gram
def test_an_input_is_never_overwritten(trained, tmp_path):
    (tmp_path / "visits.csv").write_text(text := "patient_id,time,code\n1,1,I10\n")
    with pytest.raises(UserError, match="is an input too"):
        heedful.score(trained("gram").folder, tmp_path, tmp_path / "visits.csv")
    assert (tmp_path / "visits.csv").read_text() == text


@pytest.mark.xdist_group("acf")
def test_new_rows_and_the_whole_table_give_one_recommendation(trained, tmp_path):
    acf = trained("acf")
    old = acf.data["interactions"].query("user_id == 'shopper-1'")
    new = table("user_id,item_id,time\nshopper-1,item-130,2030-01-02\nshopper-1,item-131,2030-01-01")
    expected = scores_of(acf.predictor.predict({"user_id": "shopper-1", "recent": ["item-131", "item-130"]}))
    for rows in (new, pd.concat([new, old])):
        assert [expected] == [scores_in(answer) for answer in scored(acf, rows, tmp_path)]


@pytest.mark.xdist_group("dkn")
def test_an_impression_sees_only_earlier_clicks(trained, tmp_path):
    dkn = trained("dkn")
    (tmp_path / "items.csv").write_text("item_id,title\nfresh,Org13 wins spring deal\n")
    rows = table("""
        user_id,item_id,time,clicked,impression_id
        reader-3,news-1,2024-01-01,1,old
        reader-3,news-2,2030-01-01,1,first
        reader-3,fresh,2030-01-02,1,second
        reader-3,news-4,2030-01-02,0,second
    """)
    fresh = {"item_id": "fresh", "title": "Org13 wins spring deal"}
    requests = [
        {"history": [], "candidates": ["news-1"]},
        {"user_id": "reader-3", "candidates": ["news-2"]},
        {"user_id": "reader-3", "recent": ["news-2"], "candidates": [fresh, "news-4"]},
    ]
    answers = scored(dkn, rows, tmp_path, tables={"items": tmp_path / "items.csv"})
    assert [answer["id"] for answer in answers] == ["old", "first", "second"]
    assert list(map(scores_of, dkn.predictor.predict(requests))) == list(map(scores_in, answers))


@pytest.mark.xdist_group("dattn")
def test_pairs_need_no_rating_or_text(trained, tmp_path):
    answers = scored(
        trained("dattn"), table("user_id,item_id\nreviewer-1,gear-2\nx,gear-3\nreviewer-1,gear-2"), tmp_path
    )
    requests = [{"user_id": "reviewer-1", "candidates": ["gear-2"]}, {"user_id": "x", "candidates": ["gear-3"]}]
    assert list(map(scores_of, trained("dattn").predictor.predict(requests))) == list(map(scores_in, answers))


@pytest.mark.xdist_group("acf")
@pytest.mark.parametrize("form", ["list", "frame", "lines", "csv"])
def test_a_recommender_takes_a_list_of_users(trained, tmp_path, form):
    users, acf = ["shopper-2", "stranger", "shopper-1"], trained("acf")
    (tmp_path / "users.txt").write_text("\n".join(users))
    (frame := pd.DataFrame({"user_id": users, "segment": "a"})).to_csv(tmp_path / "users.csv", index=False)
    source = {"list": users, "frame": frame, "lines": tmp_path / "users.txt", "csv": tmp_path / "users.csv"}[form]
    heedful.score(acf.folder, source, tmp_path / "out.jsonl")
    answers = lines_of(tmp_path / "out.jsonl")
    assert [answer["id"] for answer in answers] == users
    assert [scores_of(acf.predictor.predict({"user_id": user})) for user in users] == list(map(scores_in, answers))


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in ("acf", "dkn", "dattn")])
def test_no_user_vanishes_for_an_empty_cell_and_unknown_items_stop_the_job(trained, tmp_path, name):
    model = trained(name)
    rows = next(iter(model.data.values())).drop_duplicates("user_id")[:20].reset_index(drop=True)
    blanked = rows.assign(item_id=rows["item_id"].mask(rows.index == 0), time=rows["time"].mask(rows.index == 1))
    assert len(scored(model, blanked, tmp_path)) == 20
    with pytest.raises(UserError, match="item_id in 100% of this data"):
        scored(model, rows.assign(item_id="sku-" + rows["item_id"]), tmp_path)


@on_gram
def test_workers_read_the_files_of_a_table_and_change_nothing(trained, tmp_path, monkeypatch):
    gram, rows = trained("gram"), sample.generate(40, seed=3)["visits"].sample(frac=1, random_state=0)
    (folder := tmp_path / "in").mkdir()
    for number in range(3):
        rows[number::3].to_csv(folder / f"visits_{number}.csv", index=False)
    heedful.score(gram.folder, folder, tmp_path / "here.jsonl", explain="none")
    monkeypatch.setattr("heedful.tables.delimited.parsed", lambda *_: pytest.fail("This process read a file."))
    heedful.score(gram.folder, folder, tmp_path / "there.jsonl", explain="none", workers=2)
    assert (tmp_path / "here.jsonl").read_bytes() == (tmp_path / "there.jsonl").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"in", "here.jsonl", "there.jsonl"}
