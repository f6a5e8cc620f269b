import os
import sys

import pytest
import torch

from heedful.cli import main
from tests.contract.members import Trained

torch.set_num_threads(1)
for variable in ("MLFLOW_TRACKING_URI", "HEEDFUL_API_KEY"):
    os.environ.pop(variable, None)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HEEDFUL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Trains a member of the contract suite on its planted data, once."""
    made = {}

    def get(name):
        if name not in made:
            made[name] = Trained(name, tmp_path_factory.mktemp(name) / "bundle")
        return made[name]

    return get


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a `heedful` command in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["heedful", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        captured = capsys.readouterr()
        assert stop.value.code == status, captured.err
        return captured

    return run
