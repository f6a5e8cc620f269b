"""Made-up notes. One sentence of each gives its diagnosis away, and others deny the signs of another."""

from pathlib import Path

import numpy as np
import pandas as pd

from heedful.tasks.samples import write_tables

SIGNS = {
    "I50.9": ("ankle swelling", "orthopnea", "raised jugular pressure", "weight gain"),
    "J18.9": ("productive cough", "fever", "lobar consolidation", "pleuritic pain"),
    "N39.0": ("dysuria", "cloudy urine", "flank tenderness", "urinary frequency"),
}
FOUND = ("Pt. c/o {}.", "Exam shows {}.", "Presents with {} since the weekend.")
DENIED = ("No {}.", "Denies {}.")
ROUTINE = (
    *("Seen in clinic today.", "Lives with family.", "Medications reviewed.", "Walks without aid.", "Sleeps well."),
    *("Allergies: none known.", "Vaccinations are up to date.", "Plan discussed with pt. and family.", "Eats well."),
)
CLINICS = ("cardiology", "respiratory", "renal", "general")
REQUEST = {
    "id": "synthetic-note",
    "text": "Seen in clinic today. Pt. c/o ankle swelling. No fever.\nMedications reviewed.",
    "category": "general",
    "time": "2024-03-04T09:30",
}


def generate(n_notes: int = 600, seed: int = 0, signal: bool = True) -> dict[str, pd.DataFrame]:
    """A clinic mostly sees its own disease, infections are commoner at weekends, and some labels are wrong."""
    rng, labels, rows = np.random.default_rng(seed), list(SIGNS), []
    for number in range(n_notes):
        time = pd.Timestamp("2024-01-01") + pd.Timedelta(minutes=rng.integers(120 * 1440))
        own = rng.choice(3, p=[0.15, 0.45, 0.4] if time.day_of_week >= 5 else [0.5, 0.3, 0.2])
        sentences = [*rng.choice(ROUTINE, rng.integers(2, 5), replace=False), f"Pulse {rng.integers(55, 110)}."]
        sentences += [rng.choice(DENIED).format(rng.choice(SIGNS[labels[(own + rng.integers(1, 3)) % 3]]))]
        sentences += [rng.choice(FOUND).format(rng.choice(SIGNS[labels[own]]))]
        label, clinic = (
            labels[own if signal and rng.random() < 0.85 else rng.integers(3)],
            CLINICS[own if rng.random() < 0.5 else 3],
        )
        text = " ".join(rng.permutation(sentences))
        rows.append((f"note-{number}", f"synthetic-{rng.integers(2 * n_notes)}", str(time), clinic, text, label))
    return {"documents": pd.DataFrame(rows, columns=["document_id", "group", "time", "category", "text", "label"])}


def write_sample(folder: Path) -> None:
    write_tables(folder, generate(), REQUEST)
