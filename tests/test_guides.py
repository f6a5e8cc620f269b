"""The guides' commands, as they are typed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd


def followed(guide, folder):
    text = (Path(__file__).parents[1] / "docs" / guide).read_text(encoding="utf-8")
    script = "\n".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    run = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return " ".join(run.stdout.split())


def test_a_daily_call_list(tmp_path):
    assert "is flagged" in followed("call-list.md", tmp_path)
    calls = pd.read_csv(tmp_path / "call-list.csv")
    assert (len(calls), calls["score"].is_monotonic_decreasing) == (120, True)
    assert calls["reason_1"].str.startswith("Heart failure").mean() > 0.9
    today = pd.read_sql("SELECT * FROM call_list", f"sqlite:///{tmp_path}/ehr.db")
    assert (set(today["time"]), today["flag"].isna().any()) == ({"2016-06-01"}, False)


def test_retraining_every_night(tmp_path):
    said = followed("nightly.md", tmp_path)
    assert "Registered shop version 2, which is now the champion." in said
    assert "Registered shop version 3. Version 2 stays the champion" in said
    assert "Deleted version 3 of shop." in said
