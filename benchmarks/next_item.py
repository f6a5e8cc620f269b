"""The CPU time that SASRec needs to reach the nDCG@10 that RecTools' reaches, on each user's last item.

SEQUENCES in the environment names a file with a line for each user: the user's id, and then their items in order.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import WORK
from benchmarks.rivals import figures_of
from benchmarks.table import Row
from heedful.explain.predictor import Predictor
from heedful.pipelines.devices import choose_device
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer
from heedful.tables.dataset import Source, read_dataset
from heedful.tables.files import read_text
from heedful.tasks.recommendations.sasrec import SasRecModel, SasRecSettings


def our_curve(earlier: Path, truth: dict[str, str], settings: SasRecSettings) -> Iterator[tuple[float, float]]:
    """The seconds so far and the nDCG after each epoch. The time includes reading the file, but not measuring."""
    start, device = time.process_time(), choose_device("cpu")
    model = SasRecModel.create(read_dataset(Source(earlier), SasRecModel.TASK.layout(settings)), settings, 0)
    model = model.refitting() or model
    trainer, seconds = Trainer(model, 0, ProcessGroup(device)), 0.0
    for epoch in range(1, settings.epochs + 1):
        trainer.train_epoch(epoch)
        seconds += time.process_time() - start
        predictor = Predictor(SasRecModel.open(model.contents(trainer.snapshot()), model.settings, device), "")
        lists = map(list, predictor.scores({"user_id": user, "k": 10} for user in truth))
        ranks = [own.index(item) for own, item in zip(lists, truth.values(), strict=True) if item in own]
        yield seconds, float(np.sum(1 / np.log2(2 + np.array(ranks))) / len(truth))
        start = time.process_time()


def rows() -> Iterator[Row]:
    if not (path := os.environ.get("SEQUENCES")):
        print("SASRec beside RecTools' is left out, since SEQUENCES names no file.")
        return
    lines, settings = [line.split() for line in read_text(Path(path)).splitlines()], SasRecSettings()
    truth, folder = {user: items[-1] for user, *items in lines}, WORK / "sequences"
    events = [(user, item, place) for user, *items in lines for place, item in enumerate(items[:-1])]
    folder.mkdir(exist_ok=True)
    pd.DataFrame(events, columns=["user_id", "item_id", "time"]).to_csv(folder / "earlier.csv", index=False)
    pd.DataFrame(truth.items(), columns=["user_id", "item_id"]).to_csv(folder / "last.csv", index=False)
    theirs = figures_of("rectools", folder, settings.width, settings.learning_rate)
    curve = our_curve(folder / "earlier.csv", truth, settings)
    seconds = next((seconds for seconds, ndcg in curve if ndcg >= theirs["ndcg"]), np.inf)
    yield Row(
        f"SASRec, to an nDCG@10 of {theirs['ndcg']:.4f}", seconds, "RecTools' SASRec", theirs["seconds"], "s", 0.2
    )
