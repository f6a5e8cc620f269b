from heedful.tasks.texts import sample
from tests.contract.stories import tied

__all__ = ["tied"]

PROBES = [
    {"source": "chr ok QX7420 blk lg"},
    {"source": "Lmp, zzyzx gls!"},
    {"source": "sm tbl", "candidates": ["Small table.", "Zzyzx, 7"]},
]


def generate(signal):
    return {"pairs": sample.sentences(420, signal=signal)}


def snapshots(data):
    yield data["pairs"], data["pairs"].set_index("source_id")[["source"]].to_dict("index")


def training_step(model, network, examples, rng, given=lambda value: {"source": value}):
    pairs, losses = model.split.examples, model.loss(network, model.collate(examples, rng)).tolist()
    sources = pairs.frame["value"].iloc[pairs.references.owners[examples]]
    for source, text, loss in zip(sources, pairs.texts[examples], losses, strict=True):
        yield given(source) | {"candidates": [text]}, {text: -loss}
