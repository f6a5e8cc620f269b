"""Trainings as separate processes: together, side by side, and cut short."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest
import torch

import heedful
from heedful.tasks.diagnoses import sample
from tests.helpers import nearly, scores_of
from tests.service.servers import eventually

# Each process makes its own random draws, and gaps are hidden at random.
SETTINGS = {"width": 8, "dropout": 0, "visit_dropout": 0, "gaps": False, "epochs": 3, "labels": "outcomes"}


@pytest.fixture
def command(tmp_path):
    for name, rows in sample.generate(100).items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    return [
        "train",
        "dipole",
        str(tmp_path),
        "--json",
        "--device=cpu",
        *(f"--set={k}={v}" for k, v in SETTINGS.items()),
    ]


def started(arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "heedful", *arguments],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outputs_of(processes):
    outputs = [process.communicate(timeout=300) for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), outputs
    return [output for output, _ in outputs]


def runs():
    client = mlflow.MlflowClient(heedful.tracking_uri())
    return client, client.search_runs([client.get_experiment_by_name("heedful").experiment_id])


def test_two_processes_train_the_model_that_one_does_and_only_the_first_writes(command, tmp_path):
    # torchrun's own meeting point listens on every interface. This is the same, on loopback.
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore("127.0.0.1", port, None, True, master_listen_fd=listener.detach())
    common = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    common |= {"TORCHELASTIC_USE_AGENT_STORE": "True", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    first, second = outputs_of([started(command, RANK=rank, LOCAL_RANK=rank, **common) for rank in "01"])
    assert store.num_keys() > 0
    assert (json.loads(first)["version"], second, len(runs()[1])) == (1, "", 1)
    heedful.train("dipole", tmp_path, settings=SETTINGS, device="cpu", output=tmp_path / "alone")
    together, alone = (scores_of(heedful.load(name).predict(sample.REQUEST)) for name in ("dipole", tmp_path / "alone"))
    assert together == nearly(alone)


def test_two_trainings_at_once_both_register(command):
    results = [json.loads(output) for output in outputs_of([started(command), started(command)])]
    assert sorted((result["version"], result["champion"]) for result in results) == [(1, 1), (2, 1)]


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_is_marked_leaves_the_champion_and_resumes(command, run, home, blow):
    run(*command)
    command += ["--promote", "--set=epochs=30", "--set=patience=30"]
    process = started(command)
    eventually(lambda: list(home.glob("checkpoints/*/fit.safetensors")))
    process.send_signal(blow)
    process.communicate()
    if blow == signal.SIGKILL:
        run("models")
    cut_short = runs()[1][0].info
    assert (cut_short.status, heedful.load("dipole").model.version) == ("KILLED", 1)
    assert "differs from this one in: seed" in run(*command, "--resume", "--seed=1", status=2).err
    resumed = run(*command, "--resume")
    assert "Resuming after epoch" in resumed.err
    assert [json.loads(resumed.out)[key] for key in ("run_id", "champion")] == [cut_short.run_id, 2]
    client, (latest, _) = runs()
    steps = [point.step for point in client.get_metric_history(cut_short.run_id, "validation_loss")]
    assert (latest.info.status, sorted(steps)) == ("FINISHED", list(range(1, 31)))
    assert not (home / "checkpoints").exists()


def test_the_gpu_check_runs_without_mlflow_or_bentoml():
    check = [sys.executable, "-m", "scripts.check_gpu", "acf", "--device", "cpu"]
    done = subprocess.run(check, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("requests/s")) == (0, 2), done.stderr
