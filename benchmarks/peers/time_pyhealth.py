"""Runs in PyHealth's own environment. Prints each model's training examples a CPU-second, as JSON."""

import json
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import torch

HEADS = 4  # as ours has, in one layer
UNUSED = (
    "PIL PIL.Image mne rdkit rdkit.Chem rdkit.Chem.BRICS requests torchvision torchvision.transforms torchvision.models"
)


def main(path: Path, width: int, batch_size: int, names: list[str]) -> None:
    sys.modules.update(dict.fromkeys(UNUSED.split(), MagicMock()))
    from pyhealth import models
    from pyhealth.datasets import SampleEHRDataset, get_dataloader

    torch.set_num_threads(1)
    dataset, rates = SampleEHRDataset(json.loads(path.read_text())), {}
    for name in names:
        kind, sizes = (
            getattr(models, name),
            {"RNN": {"hidden_dim": width}, "Transformer": {"heads": HEADS}}.get(name, {}),
        )
        model = kind(dataset, ["codes"], "label", "multilabel", embedding_dim=width, **sizes).train()
        optimizer, seconds = torch.optim.Adam(model.parameters()), []
        for _ in range(3):
            start = time.process_time()
            for batch in get_dataloader(dataset, batch_size, shuffle=True):
                optimizer.zero_grad()
                model(**batch)["loss"].backward()
                optimizer.step()
            seconds.append(time.process_time() - start)
        rates[name] = len(dataset) / min(seconds)
    print(json.dumps(rates))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
