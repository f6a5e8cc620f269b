"""Documents with their category and time."""

import pandas as pd

from tests.contract import documents
from tests.contract.documents import generate

__all__ = ["generate"]

FIELDS = [
    {"category": "renal", "time": "2024-03-09T09:30"},
    {"category": "General", "time": "2024-03-05"},
    {},
]
PROBES = [probe | fields for probe, fields in zip(documents.PROBES, FIELDS, strict=True)]


def tied(data):
    return {"documents": data["documents"].assign(time=lambda rows: rows["time"].str[:10])}


def snapshots(data):
    rows = data["documents"]
    yield rows, rows.set_index("document_id")[["text", "category", "time"]].to_dict("index")


def training_step(model, network, examples, rng):
    def fields(row):
        return {"category": row.category, "time": pd.Timestamp(row.time, unit="s").isoformat()}

    return documents.training_step(model, network, examples, rng, fields)
