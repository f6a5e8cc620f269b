"""Runs in PyHealth's own environment. Prints each model's training examples a CPU-second, as JSON."""

import json
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import torch

UNUSED = (
    "PIL PIL.Image mne rdkit rdkit.Chem rdkit.Chem.BRICS requests torchvision torchvision.transforms torchvision.models"
)


def main(path: Path, width: int, batch_size: int) -> None:
    sys.modules.update(dict.fromkeys(UNUSED.split(), MagicMock()))
    from pyhealth.datasets import SampleEHRDataset, get_dataloader
    from pyhealth.models import RETAIN, RNN

    torch.set_num_threads(1)
    dataset, rates = SampleEHRDataset(json.loads(path.read_text())), {}
    for kind, sizes in ((RETAIN, {}), (RNN, {"hidden_dim": width})):
        model = kind(dataset, ["codes"], "label", "multilabel", embedding_dim=width, **sizes).train()
        optimizer, seconds = torch.optim.Adam(model.parameters()), []
        for _ in range(3):
            start = time.process_time()
            for batch in get_dataloader(dataset, batch_size, shuffle=True):
                optimizer.zero_grad()
                model(**batch)["loss"].backward()
                optimizer.step()
            seconds.append(time.process_time() - start)
        rates[kind.__name__] = len(dataset) / min(seconds)
    print(json.dumps(rates))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
