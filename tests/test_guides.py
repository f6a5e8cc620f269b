"""The guides' commands, as they are typed."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tests.service.servers import free_port


def followed(guide, folder):
    text = (Path(__file__).parents[1] / "docs" / guide).read_text(encoding="utf-8")
    script = "\n".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment |= {"PORT": str(free_port()), "BENTOML_HOME": str(folder / "bentoml"), "no_proxy": "127.0.0.1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-ec", script], cwd=folder, env=environment, start_new_session=True, **pipes) as run:
        try:
            out, errors = run.communicate(timeout=600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode == 0, errors
    return out


def test_a_daily_call_list(tmp_path):
    assert "is flagged" in " ".join(followed("guides/call-list.md", tmp_path).split())
    calls = pd.read_csv(tmp_path / "call-list.csv")
    assert (len(calls), calls["score"].is_monotonic_decreasing) == (120, True)
    assert calls["reason_1"].str.match("Heart failure|Creatinine").mean() > 0.9
    today = pd.read_sql("SELECT * FROM call_list", f"sqlite:///{tmp_path}/ehr.db")
    assert (set(today["time"]), today["flag"].isna().any()) == ({"2016-06-01"}, False)


def test_retraining_every_night(tmp_path):
    said = followed("guides/nightly.md", tmp_path)
    assert "Registered shop version 2, which is now the champion." in said
    assert "Registered shop version 3. Version 2 stays the champion" in said
    assert "Deleted version 3 of shop." in said


def test_running_a_recommender(tmp_path):
    said = followed("guides/recommender.md", tmp_path)
    lamps, new, sold_out, erased = (json.loads(line) for line in said.splitlines() if line.startswith("{"))
    prices = pd.read_csv(tmp_path / "sample/recommendations/items.csv", index_col="item_id")["price"]
    assert [(p["name"].split()[0], prices[p["label"]] <= 40) for p in lamps["predictions"]] == [("Lamp", True)] * 2
    assert ([p["name"] for p in new["predictions"]], new["ignored"]) == (["Woven rug"], [])
    assert new["predictions"][0]["reasons"][0]["text"].startswith("Because you chose Rug")
    assert (sold_out["predictions"], sold_out["ignored"]) == ([], [])
    assert "Removed 1 of 1 user from shop/2, shop/3." in said
    assert (erased["model"]["version"], erased["ignored"][0]["input"]) == (2, "/user_id")
