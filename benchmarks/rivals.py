"""Other packages, each in an environment of its own, given our examples in their form."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.processes import WORK
from heedful.features.splits import Part
from heedful.models.dkn import WINDOW_WIDTHS
from heedful.tasks.clicks.dkn import DknModel
from heedful.tasks.diagnoses.visit_model import VisitModel

PEERS = Path(__file__).parent / "peers"
# As our trainer has glibc do, so that a step does not wait for the system to clear its tensors afresh.
KEEPING_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
VERSIONS = {"pyhealth": "1.1.6", "recommenders": "1.2.1", "rectools": "0.19.0"}


def figures_of(peer: str, *arguments: object) -> dict[str, float]:
    folder = WORK / f"env-{peer}"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for wanted in (["-r", PEERS / f"{peer}.txt"], ["--no-deps", f"{peer}=={VERSIONS[peer]}"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        (folder / "ready").touch()
    command = [python, PEERS / f"time_{peer}.py", *map(str, arguments)]
    # TensorFlow's oneDNN kernels made its DKN ten times slower.
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "TF_ENABLE_ONEDNN_OPTS": "0",
        "HOME": str(folder),
        **KEEPING_MEMORY,
    }
    with (WORK / f"{peer}.log").open("w") as log:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment, cwd=folder)
    if done.returncode:
        raise SystemExit(f"{peer} failed. See {log.name}.")
    return json.loads(done.stdout.splitlines()[-1])


def pyhealth_rates(prepared: VisitModel, models: list[str]) -> dict[str, float]:
    cohort, examples = prepared.split.examples.cohort, prepared.examples.take(prepared.split.parts[Part.TRAINING])
    samples = [
        {
            "patient_id": str(examples.patients[n]),
            "visit_id": str(n),
            "codes": [[cohort.codes[c] for c in cohort.visits[v]] for v in range(examples.starts[n], examples.ends[n])],
            "label": [examples.labels[row] for row in examples.positives[n]],
        }
        for n in range(len(examples))
    ]
    (path := WORK / "pyhealth.json").write_text(json.dumps(samples))
    return figures_of("pyhealth", path, prepared.settings.width, prepared.settings.batch_size, *models)


def recommenders_rate(prepared: DknModel) -> float:
    """Its sizes are ours: the title, the history, the widths and the filters. Each impression is a user to it."""
    settings, titles, folder = prepared.settings, prepared.task.catalogue.titles, WORK / "recommenders"
    folder.mkdir(exist_ok=True)
    impressions = np.random.default_rng(0).choice(prepared.split.parts[Part.TRAINING], 1_000, replace=False)
    histories, (shown, clicked) = (
        prepared.split.examples.histories(impressions, settings.window),
        prepared.split.examples.offered(impressions),
    )

    def listed(numbers: object) -> str:
        return ",".join(map(str, np.asarray(numbers)))

    def entities_of(item: int) -> list[int]:
        places = {place: 1 + entity for entity, own in titles[item].entities.items() for place in own}
        return [places.get(place, 0) for place in range(len(titles[item].words))]

    lines = {
        "news.txt": (f"{n} {listed(prepared.titles.words[n])} {listed(entities_of(n))}" for n in range(len(titles))),
        "users.txt": (f"{n} {listed(histories[n])}" for n in range(len(histories))),
        "train.txt": (f"{int(c)} {n} {item}" for c, n, item in zip(clicked, shown.owners, shown.values, strict=True)),
    }
    for name, rows in lines.items():
        (folder / name).write_text("\n".join(rows))
    n_words, n_entities = len(prepared.lexicon.words), 1 + len(prepared.task.graph.entities)
    for name, size in (("words", n_words), ("entities", n_entities)):
        np.save(folder / f"{name}.npy", np.random.default_rng(0).normal(0, 0.1, (size, settings.width)))
    files = {"wordEmb": "words.npy", "entityEmb": "entities.npy", "contextEmb": "entities.npy"}
    files |= {"news_feature": "news.txt", "user_history": "users.txt"}
    hidden = settings.filters * len(WINDOW_WIDTHS)
    given = {f"{key}_file": str(folder / name) for key, name in files.items()} | {
        **{"model_type": "dkn", "data_format": "dkn", "method": "classification", "loss": "log_loss"},
        **{"doc_size": len(titles[0].words), "history_size": settings.window, "batch_size": settings.batch_size},
        **{"word_size": n_words, "entity_size": n_entities, "use_entity": True, "use_context": True},
        **{"dim": settings.width, "entity_dim": settings.width, "transform": True},
        **{"num_filters": settings.filters, "filter_sizes": list(WINDOW_WIDTHS)},
        **{"layer_sizes": [hidden], "activation": ["relu"], "dropout": [0.0], "enable_BN": False},
        **{"attention_layer_sizes": hidden // 4, "attention_activation": "relu", "attention_dropout": 0.0},
    }
    (folder / "settings.json").write_text(json.dumps(given))
    return figures_of("recommenders", folder)["DKN"]
