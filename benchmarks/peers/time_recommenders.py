"""Runs in Microsoft Recommenders' own environment. Prints DKN's training candidates a CPU-second, as JSON."""

import json
import sys
import time
from itertools import islice
from pathlib import Path

import tensorflow as tf
from recommenders.models.deeprec.deeprec_utils import prepare_hparams
from recommenders.models.deeprec.io.dkn_iterator import DKNTextIterator
from recommenders.models.deeprec.models.dkn import DKN

WARM_UP, STEPS = 1, 4


def main(folder: Path) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    model = DKN(prepare_hparams(None, **json.loads((folder / "settings.json").read_text())), DKNTextIterator)
    batches, candidates, start = model.iterator.load_data_from_file(str(folder / "train.txt")), 0, 0.0
    for step, (feed, _, size) in enumerate(islice(batches, WARM_UP + STEPS), 1):
        model.train(model.sess, feed)
        candidates, start = (0, time.process_time()) if step == WARM_UP else (candidates + size, start)
    print(json.dumps({"DKN": candidates / (time.process_time() - start)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
