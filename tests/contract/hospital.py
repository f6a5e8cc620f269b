"""The diagnoses task with attributes and procedures."""

import numpy as np
import pandas as pd

from tests.contract import diagnoses

tied, snapshots, training_step = diagnoses.tied, diagnoses.snapshots, diagnoses.training_step
PROBES = [
    diagnoses.PROBES[0],
    {"history": [{"codes": ["I50.9", "icd9proc:39.61"], "attributes": {"age": 81, "discharge": "Hospice"}}]},
    {
        "history": [
            {"time": "2020-01-01", "codes": ["428.0", "401.9"], "attributes": {"age": 50}},
            {"time": "2020-01-09", "codes": ["0029"], "system": "ICD-9-PCS", "attributes": {"discharge": "home"}},
            {"time": "2021-06-01", "codes": ["I21.4", "I50.9"], "attributes": {"age": "51", "discharge": "home"}},
        ]
    },
]


def generate(signal):
    data, rng = diagnoses.generate(signal), np.random.default_rng(0)
    stays = data["visits"][["patient_id", "time"]].drop_duplicates()
    stays["age"] = rng.integers(30, 90, len(stays))
    stays["discharge"] = rng.choice(["home", "hospice", ""], len(stays))
    procedures = stays[::3].assign(code=rng.choice(["00.29", "39.61"], len(stays[::3])), system="icd9proc")
    return data | {"visits": pd.concat([data["visits"].merge(stays), procedures], ignore_index=True)}
