"""Synthetic patients with real ICD codes. Each pathway's cause, at any time, makes its consequence likely."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.tasks.samples import write_tables


class Condition(NamedTuple):
    icd9: tuple[str, ...]
    icd10: tuple[str, ...]


HEART_ATTACK = Condition(("410.01", "410.11", "410.41", "410.71"), ("I21.09", "I21.19", "I21.3", "I21.4"))
HEART_FAILURE = Condition(("428.0", "428.22", "428.23", "428.32"), ("I50.9", "I50.22", "I50.23", "I50.32"))
DIABETES = Condition(("250.40", "250.42", "250.60"), ("E11.21", "E11.22", "E11.40"))
KIDNEY_DISEASE = Condition(("585.3", "585.4", "585.9"), ("N18.30", "N18.4", "N18.9"))
LUNG_DISEASE = Condition(("491.21", "492.8", "496"), ("J44.1", "J43.9", "J44.9"))
PNEUMONIA = Condition(("486", "481", "482.41"), ("J18.9", "J13", "J15.211"))
PATHWAYS = {HEART_ATTACK: HEART_FAILURE, DIABETES: KIDNEY_DISEASE, LUNG_DISEASE: PNEUMONIA}
UNRELATED = """
401.9/I10 272.4/E78.5 530.81/K21.9 244.9/E03.9 285.9/D64.9 599.0/N39.0 311/F32.9 724.2/M54.50 715.90/M19.90
278.00/E66.9 427.31/I48.91 276.1/E87.1 784.0/R51.9 786.50/R07.9 789.00/R10.9 780.2/R55 477.9/J30.9 493.90/J45.909
564.00/K59.00 562.10/K57.30 574.20/K80.20 592.0/N20.0 600.00/N40.0 682.6/L03.115 692.9/L30.9 733.00/M81.0
274.9/M10.9 366.9/H26.9 365.9/H40.9 389.9/H91.90 346.90/G43.909 300.00/F41.9 305.1/F17.200 327.23/G47.33 455.6/K64.9
553.3/K44.9 462/J02.9 461.9/J01.90 372.30/H10.9 780.79/R53.83
"""
BACKGROUND = Condition(*zip(*(pair.split("/") for pair in UNRELATED.split()), strict=True))
ICD10_START = pd.Timestamp("2015-10-01")
REQUEST = {
    "id": "synthetic-patient",
    "history": [
        {"time": "2015-03-02", "system": "icd9", "codes": ["410.71", "401.9"]},
        {"time": "2016-01-18", "system": "icd10", "codes": ["K21.9", "E78.5"]},
    ],
    "k": 3,
}
MEASURED = {
    "Creatinine": [{"time": f"2016-01-{day}T08:00", "value": value} for day, value in ((15, 0.8), (16, 1.1), (17, 1.4))]
}


def generate(n_patients: int = 1200, seed: int = 0, signal: bool = True) -> dict[str, pd.DataFrame]:
    """Readmission is likely after a visit with heart failure. Without `signal`, nothing depends on the past."""
    rng = np.random.default_rng(seed)
    commonness = 1 / np.arange(4, 4 + len(BACKGROUND.icd9))
    visits, outcomes = [], []
    for number in range(n_patients):
        patient, time = f"synthetic-{number:05d}", pd.Timestamp("2013-01-01") + pd.Timedelta(days=rng.integers(1400))
        causes: set[Condition] = set()
        for _ in range(rng.integers(1, 8)):
            system = "icd9" if time < ICD10_START else "icd10"
            chances = {effect: 0.75 if cause in causes else 0.02 for cause, effect in PATHWAYS.items()}
            present = [c for c, chance in (dict.fromkeys(PATHWAYS, 0.08) | chances).items() if rng.random() < chance]
            codes = [rng.choice(getattr(condition, system)) for condition in present]
            codes += [
                *rng.choice(getattr(BACKGROUND, system), rng.integers(1, 4), False, commonness / commonness.sum())
            ]
            causes.update(present if signal else [])
            risk = 0.7 if signal and HEART_FAILURE in present else 0.1
            visits += [(patient, f"{time:%Y-%m-%d}", str(code), system) for code in codes]
            outcomes.append((patient, f"{time:%Y-%m-%d}", "readmitted", int(rng.random() < risk)))
            time += pd.Timedelta(days=rng.integers(10, 300))
    return {
        "visits": pd.DataFrame(visits, columns=["patient_id", "time", "code", "system"]),
        "outcomes": pd.DataFrame(outcomes, columns=["patient_id", "time", "outcome", "value"]),
        "patients": pd.DataFrame(
            {
                "patient_id": [f"synthetic-{n:05d}" for n in range(n_patients)],
                "sex": rng.choice(["female", "male"], n_patients),
                "age": rng.integers(30, 90, n_patients),
            }
        ),
    }


def with_measurements(tables: dict[str, pd.DataFrame], seed: int = 0, signal: bool = True) -> dict[str, pd.DataFrame]:
    """From the days before half the visits. A creatinine that rises, from any level, makes readmission likely."""
    rng, outcomes, rows = np.random.default_rng(seed), tables["outcomes"].copy(), []
    for number, patient, day in outcomes[["patient_id", "time"]].itertuples():
        if rng.random() < 0.5:
            rises, level = rng.random() < 0.25, rng.lognormal(0, 0.2)
            for back in (3, 2, 1):
                time = f"{pd.Timestamp(day) - pd.Timedelta(days=back, minutes=-rng.integers(360, 720)):%Y-%m-%dT%H:%M}"
                creatinine = level * (1.3 if rises else 0.97) ** (2 - back) * rng.lognormal(0, 0.04)
                rows += [(patient, time, "Creatinine", f"{creatinine:.2f}", "mg/dL")]
                rows += [(patient, time, "Heart rate", f"{rng.normal(80, 12):.0f}", "/min")]
            rows += [(patient, time, "Urine nitrite", rng.choice(["negative", "positive"], p=[0.85, 0.15]), "")]
            if signal and rises and rng.random() < 0.7:
                outcomes.loc[number, "value"] = 1
    measurements = pd.DataFrame(rows, columns=["patient_id", "time", "name", "value", "unit"])
    return tables | {"outcomes": outcomes, "measurements": measurements}


def write_sample(folder: Path) -> None:
    write_tables(folder, with_measurements(generate()), REQUEST | {"measurements": MEASURED})
