from heedful.tasks.directions.task import generate

__all__ = ["generate"]

PROBES = [
    {"shorthand": ["2", "tab", "po", "bid"]},
    {"shorthand": ["prn", "gtt", "xyz"]},
    {"shorthand": ["1", "cap", "hs"], "candidates": ["One capsule, at bedtime.", "two drops"]},
]


def tied(data):
    return data


def snapshots(data):
    orders = data["orders"]
    yield orders, {order.order_id: {"shorthand": order.shorthand.split()} for order in orders.itertuples()}


def training_step(model, network, examples, rng):
    losses = model.loss(network, model.collate(examples, rng)).tolist()
    for order, loss in zip(model.split.examples.iloc[examples].itertuples(), losses, strict=True):
        yield {"shorthand": order.shorthand.split(), "candidates": [order.text]}, {order.text: -loss}
