"""Whether a frozen sentence encoder under D-Attn's gates makes the text worth reading.

    python -m benchmarks.sentence_encoder reviews_Musical_Instruments_5.json.gz amazon

Each word of each review gets the encoder's state in its context, in place of a learned vector.
"""

import sys

import numpy as np
import torch

from heedful.evaluation import metrics
from heedful.evaluation.comparison import compare
from heedful.explain.messages import Requests
from heedful.features.lexicon import Lexicon
from heedful.features.pretrained import from_pretrained
from heedful.features.reduction import principal_axes
from heedful.features.splits import Part
from heedful.features.vocabulary import Vocabulary
from heedful.features.word_vectors import WordVectors
from heedful.pipelines.training.fit import fit
from heedful.pipelines.training.processes import ProcessGroup
from heedful.progress import console
from heedful.ragged import Ragged, offsets_of
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.ratings.dattn import DattnModel, DattnSettings

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH, SEEDS, FEW, REVIEWS_A_PASS = 64, 3, 5, 32


@torch.no_grad()
def states_of(texts: list[list[str]]) -> np.ndarray:
    """Of each word's first piece, text after text, reduced by principal components."""
    tokenizer, network = (from_pretrained(kind, ENCODER, "encoder") for kind in ("AutoTokenizer", "AutoModel"))
    states = {}
    for some in np.array_split(np.argsort(list(map(len, texts))), 1 + len(texts) // REVIEWS_A_PASS):
        pieces = tokenizer(
            [texts[n] for n in some], is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
        )
        for row, (n, own) in enumerate(zip(some, network(**pieces).last_hidden_state, strict=True)):
            spans = (pieces.word_to_tokens(row, word) for word in range(len(texts[n])))
            states[n] = own[[span.start if span else 0 for span in spans]].numpy()
    every = np.concatenate([states[n] for n in range(len(texts))])
    return principal_axes(every[::10], WIDTH)(every)


def with_states(model: DattnModel) -> DattnModel:
    texts = [model.vocabulary.array[model.words[row]].tolist() or ["."] for row in model.split.parts[Part.TRAINING]]
    states, other = states_of(texts), model.with_settings({"width": WIDTH, "word_vectors": ENCODER})
    names = Vocabulary(map(str, range(len(states))))
    other.lexicon, other.pretrained = Lexicon(Vocabulary(["", *names]), 1), WordVectors(names, states, "")
    other.texts = Ragged(1 + np.arange(len(states)), offsets_of(list(map(len, texts))))
    return other


@torch.no_grad()
def errors_of(model: DattnModel, network: torch.nn.Module) -> np.ndarray:
    steps = np.array_split(model.split.parts[Part.TEST], 20)
    losses = [model.validation_loss(network, model.collate(rows, np.random.default_rng(0))) for rows in steps]
    return torch.cat(losses).numpy() * model.task.stored.scale.spread**2


def main(path: str, format_: str | None = None) -> None:
    settings, processes, console.quiet = DattnSettings(), ProcessGroup(torch.device("cpu")), True
    model = DattnModel.create(read_dataset(Source(path, format_), DattnModel.TASK.layout(settings)), settings, 0)
    asked, stored = model.split.examples.take(model.split.parts[Part.TEST]), model.task.stored
    groups = {
        "all": np.ones(len(asked.users), dtype=bool),
        "few_of_the_user": stored.by_user.reviews.lengths[asked.users] < FEW,
        "few_of_the_item": stored.by_item.reviews.lengths[asked.items] < FEW,
    }
    measured = {}
    for name, own in {"ratings": model.with_settings({"text": False}), "words": model, "encoder": None}.items():
        own = own or with_states(model)
        errors = np.mean([errors_of(own, fit(own, seed, processes).network) for seed in range(SEEDS)], 0)
        measured[name] = {key: metrics.mean(np.where(rows, errors, np.nan), True) for key, rows in groups.items()}
    print({key: int(rows.sum()) for key, rows in groups.items()})
    for name in ("words", "encoder"):
        sides = (measured[name], {"ratings": measured["ratings"]})
        found = compare(metrics.Evaluation(asked.users, "user", "all", *sides, Requests(0, id), lambda _: None))
        for key, gain in found.gains["ratings"].items():
            print(
                f"{name}, {key}: MSE {found.metrics[key]:.4f}, {gain.gain:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})"
            )


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(*sys.argv[1:])
