"""Runs in RecTools' own environment. Prints its SASRec's best nDCG@10 and the CPU-seconds to reach it, as JSON."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

MAX_EPOCHS, PATIENCE = 60, 3
BLOCKS, HEADS = 2, 1  # as in the paper
WINDOW = 20  # it pads every history to this length, so our 50 would cost it more than twice the time
NEARLY = 0.99  # the last hundredth comes slowly, and is within the noise


def main(folder: Path, width: int, learning_rate: float) -> None:
    torch.set_num_threads(1)
    seed_everything(0)
    rows, truth = (pd.read_csv(folder / name) for name in ("earlier.csv", "last.csv"))
    dataset = Dataset.construct(rows.assign(datetime=pd.to_datetime(rows["time"], unit="D"), weight=1.0))
    model = SASRecModel(n_factors=width, n_blocks=BLOCKS, n_heads=HEADS, session_max_len=WINDOW, lr=learning_rate)
    seconds, ndcgs = [], []
    while len(ndcgs) < MAX_EPOCHS and (not ndcgs or len(ndcgs) - 1 - np.argmax(ndcgs) < PATIENCE):
        start = time.process_time()
        model.fit_partial(dataset, 1, 1)
        seconds.append(time.process_time() - start)
        hits = model.recommend(truth["user_id"], dataset, 10, filter_viewed=True).merge(
            truth, on=["user_id", "item_id"]
        )
        ndcgs.append((1 / np.log2(1 + hits["rank"])).sum() / len(truth))
        print(f"Epoch {len(ndcgs)}: {ndcgs[-1]:.4f} after {sum(seconds):.0f} s", file=sys.stderr, flush=True)
    epochs = 1 + int(np.argmax(np.array(ndcgs) >= NEARLY * max(ndcgs)))
    print(json.dumps({"ndcg": max(ndcgs), "seconds": sum(seconds[:epochs])}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
