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
    r"^map$": "mean average precision",
    r"^hits": "the hit rate",
    r"^ndcg": "nDCG",
    r"^mse": "mean squared error",
    r"^mae": "mean absolute error",
    r"^ease": "EASE",
    r"^rouge_(\d)": r"ROUGE-\1",
    r"^rouge_l": "ROUGE-L",
    r"^bleu": "BLEU",
    r"^chrf": "chrF",
    r"^bm25": "BM25",
    r"^tfidf": "TF-IDF",
}
MEANINGS = {
    r"recall_at_(\d+)": "Its top {0} hold {value:.0%} of what really came next.",
    r"ndcg_at_(\d+)": "It would be 1 if what really came next always led the list, and 0 if it never made the top {0}.",
    r"hits_at_(\d+)": "Whoever came next was in its top {0} {value:.0%} of the time.",
    "auroc": "In {value:.0%} of pairs, the case with the outcome gets the higher risk. Chance is 50%.",
    "auc": "In {value:.0%} of pairs, the item that was clicked gets the higher score. Chance is 50%.",
    "map": "It would be 1 if the right answers always came first.",
    "mse": "A prediction is typically off by {root:.2f}.",
    "rouge_1": "Its summaries and the reference ones have {value:.0%} of their words in common.",
    "bleu": "It would be 100 if every text were a reference, and 0 if none shared a word with one.",
    "accuracy": "It is right {value:.0%} of the time.",
}


def plain_name(key: str, own: Mapping[str, str] | None = None) -> str:
    """`ndcg_at_20` is `nDCG in the top 20`. A task's `own` patterns come first."""
    for pattern, words in (*(own or {}).items(), *WORDS.items()):
        key = re.sub(pattern, words, key)
    return key.replace("_", " ").strip()


def meaning_of(key: str, value: float) -> str | None:
    """What a headline figure says, for a reader who does not know the metric."""
    for pattern, sentence in MEANINGS.items():
        if match := re.fullmatch(pattern, key):
            return sentence.format(*match.groups(), value=value, root=abs(value) ** 0.5)
    return None
