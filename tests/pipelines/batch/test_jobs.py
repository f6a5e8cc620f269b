import json
import os
import shutil
import signal

import pytest

import heedful
from heedful.errors import UserError
from heedful.pipelines.batch.cluster import connected
from heedful.pipelines.batch.inputs import Input
from heedful.pipelines.batch.journal import Journal
from heedful.pipelines.batch.outputs import FileOutput
from tests.helpers import lines_of
from tests.service.servers import free_port
from tests.test_stored_formats import BUNDLES

GRAM, DIPOLE = BUNDLES / "format-1" / "gram", BUNDLES / "format-1" / "dipole"


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """Forty partitions of five."""
    monkeypatch.setattr("heedful.pipelines.batch.partitions.UNEXPLAINED_REQUESTS", 5)
    monkeypatch.setattr("heedful.pipelines.batch.partitions.EXPLAINED_REQUESTS", 5)
    codes = ["I10", "I50.9", "E11.21", "J44.1"]
    lines = [json.dumps({"id": n, "history": [{"codes": codes[: n % 5]}], "k": 1 + n % 3}) for n in range(200)]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    return tmp_path / "in.jsonl"


@pytest.fixture
def expected(requests, tmp_path):
    heedful.score(GRAM, requests, tmp_path / "expected.jsonl")
    assert [answer["id"] for answer in lines_of(tmp_path / "expected.jsonl")] == list(range(200))
    return (tmp_path / "expected.jsonl").read_bytes()


def after_parts(monkeypatch, count, action):
    add, added = Journal.add, []

    def counting(self, part):
        add(self, part)
        added.append(part.number)
        if len(added) == count:
            action()

    monkeypatch.setattr(Journal, "add", counting)
    return added


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("changed", [False, True])
def test_a_job_resumes_with_its_own_model_unless_its_options_changed(
    requests, expected, tmp_path, monkeypatch, changed
):
    model, output = shutil.copytree(GRAM, tmp_path / "model"), tmp_path / "out.jsonl"
    added = after_parts(monkeypatch, 15, interrupt)
    with pytest.raises(KeyboardInterrupt):
        heedful.score(model, requests, output)
    assert not output.exists()
    shutil.rmtree(model)
    shutil.copytree(DIPOLE, model)
    tally = heedful.score(model, requests, output, k=2 if changed else None)
    assert (tally.scored, tally.model, len(added)) == ((200, "dipole", 55) if changed else (200, "gram", 40))
    assert (output.read_bytes() == expected) != changed
    assert not list(tmp_path.glob(".*"))


def test_a_second_job_on_one_output_is_refused(requests, tmp_path):
    with Journal(FileOutput(tmp_path / "out.csv")).held(), pytest.raises(UserError, match="Another job"):
        heedful.score(GRAM, requests, tmp_path / "out.csv")


def test_a_killed_worker_loses_no_row_and_repeats_none(requests, expected, tmp_path, monkeypatch):
    with connected(2, None) as client:
        assert client.dashboard_link.startswith("http://127.0.0.1:")
        victim = min(client.run(os.getpid).values())
        after_parts(monkeypatch, 10, lambda: os.kill(victim, signal.SIGKILL))
        heedful.score(GRAM, requests, tmp_path / "out.jsonl", scheduler=client.scheduler.address)
        assert (tmp_path / "out.jsonl").read_bytes() == expected
        assert victim not in client.run(os.getpid).values()
        assert 1 <= len(client.get_events("heedful")) <= 3


def test_workers_need_no_file_of_ours(requests, expected, tmp_path, monkeypatch):
    def without_bundle(client, plugin, partitions):
        shutil.rmtree(tmp_path / ".out.jsonl.job" / "bundle")
        return scored_on(client, plugin, partitions)

    from heedful.pipelines.batch.cluster import scored_on

    monkeypatch.setattr("heedful.pipelines.batch.cluster.scored_on", without_bundle)
    heedful.score(GRAM, requests, tmp_path / "out.jsonl", workers=1)
    assert (tmp_path / "out.jsonl").read_bytes() == expected


def test_a_scheduler_that_is_not_there_is_named(requests, tmp_path, monkeypatch):
    monkeypatch.setattr("heedful.pipelines.batch.cluster.CONNECT_SECONDS", 0.2)
    with pytest.raises(UserError, match="No Dask scheduler answers"):
        heedful.score(GRAM, requests, tmp_path / "out.csv", scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_a_job_knows_its_input_by_order_and_by_files_at_any_depth(tmp_path):
    shard, other = tmp_path / "data" / "train" / "0.parquet", tmp_path / "other.csv"
    shard.parent.mkdir(parents=True)
    shard.touch()
    other.touch()

    def identity(*paths):
        return Input(paths).identity(tmp_path / "out.csv")

    assert identity(shard, other) != identity(other, shard)
    before = identity(tmp_path)
    (tmp_path / "out.csv").touch()
    assert identity(tmp_path) == before
    shard.write_text("changed")
    assert identity(tmp_path) != before
