"""Made-up abstracts. The summary restates the finding, which may stand anywhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from heedful.tasks.samples import write_tables

TREATMENTS = ("exercise", "aspirin", "counselling", "early discharge", "home visits", "a reminder", "surgery", "diet")
OUTCOMES = ("pain", "readmission", "blood pressure", "falls", "cost", "fatigue", "infection", "missed doses")
PEOPLE = ("older adults", "children", "smokers", "nurses", "athletes", "new mothers")
OTHERS = (
    *("{people} often suffer from {outcome}.", "Earlier trials of {other} were small.", "We enrolled {n} people."),
    *("Follow-up lasted {n} days.", "The groups were alike at the start.", "Further work should test {other}."),
)
FINDINGS = ("We found that {treatment} reduced {outcome} in {people}.", "In {people}, {treatment} reduced {outcome}.")
REQUEST = {
    "id": "synthetic-abstract",
    "text": "Children often suffer from pain. We enrolled 40 people. We found that exercise reduced pain in children. "
    "Further work should test diet.",
}


def generate(n_documents: int = 400, seed: int = 0, signal: bool = True) -> dict[str, pd.DataFrame]:
    rng, rows = np.random.default_rng(seed), []
    for number in range(n_documents):
        (treatment, other), outcome, people = rng.choice(TREATMENTS, 2, False), rng.choice(OUTCOMES), rng.choice(PEOPLE)
        words = {"treatment": treatment, "other": other, "outcome": outcome, "people": people}
        forms = rng.permutation([*rng.choice(OTHERS, rng.integers(3, 6), replace=False), rng.choice(FINDINGS)])
        sentences = [form.format(**words, n=rng.integers(20, 400)).capitalize() for form in forms]
        summary = f"{treatment} reduced {outcome} in {people}.".capitalize() if signal else rng.choice(sentences)
        rows.append((f"abstract-{number}", " ".join(sentences), summary))
    return {"documents": pd.DataFrame(rows, columns=["document_id", "text", "summary"])}


def write_sample(folder: Path) -> None:
    write_tables(folder, generate(), REQUEST)
