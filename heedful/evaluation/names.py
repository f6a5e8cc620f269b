"""Metrics and baselines in plain words, for verdicts."""

import re
from collections.abc import Mapping

WORDS = {
    r"_at_(\d+)": r" in the top \1",
    r"^(auroc|auprc|log_loss|brier)_": r"\1 for ",
    r"^auroc": "AUROC",
    r"^auprc": "AUPRC",
    r"^brier": "the Brier score",
    r"^auc": "AUC",
    r"^mrr": "mean reciprocal rank",
    r"^ndcg": "nDCG",
    r"^mse": "mean squared error",
    r"^mae": "mean absolute error",
    r"^ease": "EASE",
}


def plain_name(key: str, own: Mapping[str, str] | None = None) -> str:
    """`ndcg_at_20` is `nDCG in the top 20`. A task's `own` patterns come first."""
    for pattern, words in (*(own or {}).items(), *WORDS.items()):
        key = re.sub(pattern, words, key)
    return key.replace("_", " ").strip()
