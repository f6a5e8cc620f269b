"""The commands of the README and the guides, as they are typed."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import heedful
from heedful.pipelines.demo import demo_name
from heedful.tasks.registry import endpoint_of, model_named
from tests.docs.pages import PAGES, blocks_of, text_of, words_of
from tests.docs.reader import Reader
from tests.helpers import nearly

pytestmark = pytest.mark.xdist_group("guides")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with the sample, and a home with the example models."""
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HEEDFUL_HOME", str(folder / "home"))
        Reader().follow("docs/README.md")
    return folder


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Reader() as reader:
        yield reader


@pytest.fixture
def follow(reader, prepared, tmp_path):
    """Follows a guide that starts from the example models."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    return lambda guide: reader.follow(f"docs/guides/{guide}.md")


def joined(outputs):
    return " ".join(" ".join(outputs).split())


def responses_in(outputs):
    return [json.loads(out) for out in outputs if out.startswith("{")]


def assert_shown_output_is_printed(page, outputs):
    """Apart from its numbers: scores differ a little between machines, and so may which lamp comes first."""
    printed = re.sub(r"\d+", "", joined(outputs))
    for block in blocks_of(page, "text"):
        for line in block.text.splitlines():
            assert re.sub(r"\d+", "", joined([line])) in printed


def test_every_guide_with_commands_has_a_test():
    tests = Path(__file__).read_text(encoding="utf-8")
    for page in PAGES:
        if page.startswith("docs/guides/") and any(block.is_run for block in blocks_of(page, "sh", "python")):
            assert f'follow("{Path(page).stem}")' in tests or f'"{page}"' in tests, page


def test_the_readme(reader, prepared):
    tables = {"export": "diagnoses/visits", "orders": "recommendations/interactions"}
    tables["products"] = "recommendations/items"
    for (name, sample), shown in zip(tables.items(), blocks_of("README.md", "csv"), strict=True):
        header = shown.text.splitlines()[0].split(",")
        rows = pd.read_csv(prepared / f"sample/{sample}.csv", dtype=str)
        rows.iloc[:, : len(header)].to_csv(f"{name}.csv", header=header, index=False)
    make, _ask_the_demo, install, *others = blocks_of("README.md", "sh", "python")
    for target in re.findall(r"^make (\w+)", make.text + install.text, re.MULTILINE):
        assert f"\n{target}:" in text_of("Makefile")

    outputs = [out for block in others for out in reader.follow_block(block)]
    assert_shown_output_is_printed("README.md", outputs)
    assert "This data can train gram." in outputs[0]
    risks, picks = pd.read_csv("risks.csv"), pd.read_csv("picks.csv")
    assert (len(risks), len(picks)) == (3 * 1200, 3 * 400)
    assert risks["reason_1"].notna().mean() > 0.9 < picks["reason_1"].str.startswith("Because you chose").mean()
    (served,) = responses_in(outputs)
    assert [p["label"] for p in served["predictions"]] == picks.query("id == 'shopper-0'")["label"].tolist()
    assert outputs[-1] == "Congestive heart failure; nonhypertensive Acute myocardial infarction\n"


def test_the_answer_on_the_readmes_first_screen(prepared, monkeypatch):
    """The demo trains the example model `gram` under another name. tests/service/test_demo.py runs the demo itself."""
    monkeypatch.setenv("HEEDFUL_HOME", str(prepared / "home"))
    _, _, url, *_, body = words_of(blocks_of("README.md", "sh")[1].text)
    request = json.loads(body)
    assert (url, request.pop("model")) == (f"http://127.0.0.1:3000{endpoint_of('diagnoses')}", demo_name("gram"))
    assert not model_named("gram").SAMPLE_SETTINGS
    response = heedful.load("gram").predict(request).model_dump()
    (given,), (shown,) = response["predictions"], json.loads(blocks_of("README.md", "json")[0].text)["predictions"]
    assert (given["label"], given["name"], given["score"]) == (
        shown["label"],
        shown["name"],
        nearly(shown["score"], 0.1),
    )
    assert given["reasons"] == [reason | {"effect": nearly(reason["effect"], 0.1)} for reason in shown["reasons"]]


def test_your_own_table(reader):
    page = "docs/guides/your-own-table.md"
    outputs = reader.follow(page)
    assert_shown_output_is_printed(page, outputs)
    assert set(blocks_of(page, "csv")[0].text.splitlines()) <= set(Path("export.csv").read_text().splitlines())
    risk, without = map(float, re.findall(r"1\. readmitted: (\S+)", joined(outputs)))
    assert risk - without == nearly(float(re.search(r"(\S+) Heart failure", joined(outputs))[1]), 0.002)
    highest = pd.read_csv("highest.csv")
    assert (len(highest), highest["reason_1"].notna().all()) == (20, True)


def test_a_daily_call_list(reader, tmp_path):
    assert "is flagged" in joined(reader.follow("docs/guides/call-list.md"))
    calls = pd.read_csv(tmp_path / "call-list.csv")
    assert (len(calls), calls["score"].is_monotonic_decreasing) == (120, True)
    assert calls["reason_1"].str.match("Heart failure|Creatinine").mean() > 0.9
    today = pd.read_sql("SELECT * FROM call_list", f"sqlite:///{tmp_path}/ehr.db")
    assert (set(today["time"]), today["flag"].isna().any()) == ({"2016-06-01"}, False)


def test_retraining_every_night(reader):
    said = joined(reader.follow("docs/guides/nightly.md"))
    assert "Registered shop version 2, which is now the champion." in said
    assert "Registered shop version 3. Version 2 stays the champion" in said
    assert "Deleted version 3 of shop." in said


def test_running_a_recommender(reader, tmp_path):
    outputs = reader.follow("docs/guides/recommender.md")
    lamps, new, sold_out, erased = responses_in(outputs)
    prices = pd.read_csv(tmp_path / "sample/recommendations/items.csv", index_col="item_id")["price"]
    assert [(p["name"].split()[0], prices[p["label"]] <= 40) for p in lamps["predictions"]] == [("Lamp", True)] * 2
    assert ([p["name"] for p in new["predictions"]], new["ignored"]) == (["Woven rug"], [])
    assert new["predictions"][0]["reasons"][0]["text"].startswith("Because you chose Rug")
    assert (sold_out["predictions"], sold_out["ignored"]) == ([], [])
    assert "Removed 1 of 1 user from shop/2, shop/3." in joined(outputs)
    assert (erased["model"]["version"], erased["ignored"][0]["input"]) == (2, "/user_id")


def test_preparing_tables(follow):
    assert "This data can train gram." in joined(follow("tables"))


def test_using_a_database(follow):
    assert "1,200 patients" in joined(follow("databases"))
    assert pd.read_sql("SELECT id FROM risks", "sqlite:///ehr.db")["id"].nunique() == 1200


def test_training(follow):
    said = joined(follow("training"))
    assert "Registered trial version 2. Version 1 stays the champion" in said
    assert "Version 2 is now the champion of trial." in said
    assert all(f"Registered {name} version 1" in said for name in ("tuned", "imported"))


def test_training_on_large_tables(reader):
    assert reader.follow("docs/guides/large-data.md")[0] == "No histories are kept.\n"


def test_scoring_in_batches(follow):
    follow("scoring")
    assert json.loads(Path("responses.jsonl").read_text())["predictions"][0]["reasons"]
    assert len(pd.read_parquet("risks.parquet")) == 5 * 1200
    highest, by_visit = pd.read_csv("highest.csv"), pd.read_csv("by-visit.csv")
    assert (len(highest), highest["score"].is_monotonic_decreasing) == (20, True)
    assert len(by_visit) == len(pd.read_csv("sample/diagnoses/visits.csv").drop_duplicates(["patient_id", "time"]))


def test_serving(follow):
    answer, found = responses_in(follow("serving"))
    assert (len(answer["predictions"]), answer["predictions"][0]["label"]) == (3, "CCS:108")
    assert found | {"found": found["found"][:1]} == json.loads(blocks_of("docs/guides/serving.md", "json")[0].text)


def test_working_with_reasons(follow):
    whole, without = (response["predictions"][0] for response in responses_in(follow("reasons")))
    shown = json.loads(blocks_of("docs/guides/reasons.md", "json")[0].text)
    assert whole["reasons"][0] == shown["reasons"][0] | {"effect": nearly(whole["score"] - without["score"])}


def test_inspecting_explanations(follow):
    explained, _, mean_effects, _ = follow("inspecting")
    assert "CCS:108" in explained and "CCS:108" in Path("page.html").read_text(encoding="utf-8")
    assert "CCS:" in mean_effects
    assert {file.name for file in Path("learnt").iterdir()} == {"code_embeddings.parquet", "ancestor_weights.parquet"}


def test_calibrating(follow):
    (response,) = responses_in(follow("calibrating"))
    assert (response["model"]["version"], "CCS:108" in response["label_set"]) == (2, True)
    assert all(isinstance(prediction["flag"], bool) for prediction in response["predictions"])


def test_comparing_models(follow):
    assert "95% interval" in follow("comparing")[1]
    measured, folds = pd.read_csv("test.csv"), pd.read_csv("folds.csv")
    true_pairs = measured.loc[measured["truth"] > 0, ["id", "label"]].itertuples(index=False, name=None)
    assert set(true_pairs) <= set(
        folds.query("fold == 'test'")[["user_id", "item_id"]].itertuples(index=False, name=None)
    )
    assert measured["truth"].any()


def test_filtering_recommendations(follow):
    filtered, diverse, similar = (response["predictions"] for response in responses_in(follow("filters")))
    prices = pd.read_csv("sample/recommendations/items.csv", index_col="item_id")["price"]
    assert [(p["name"].split()[0] in ("Lamp", "Rug"), prices[p["label"]] <= 40) for p in filtered] == [(True, True)] * 3
    assert diverse[0]["label"] == heedful.load("shop").predict({"user_id": "shopper-4"}).predictions[0].label
    assert similar[0]["reasons"][0]["text"] == "Similar to Rug 2"


def test_updating_and_erasing(follow):
    said = joined(follow("updating"))
    assert "Registered shop version 2, which is now the champion." in said
    assert "Removed 2 of 2 users from shop/1, shop/2." in said
