import numpy as np
import pytest
from sklearn import metrics as sklearn

from heedful.evaluation import metrics


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.auroc, sklearn.roc_auc_score),
        (metrics.auprc, sklearn.average_precision_score),
        (metrics.log_loss, sklearn.log_loss),
        (metrics.brier_score, sklearn.brier_score_loss),
    ],
)
def test_risk_metrics_match_scikit_learn_with_ties_weights_and_unknowns(ours, theirs):
    rng = np.random.default_rng(0)
    risks = rng.integers(1, 10, 200) / 10
    truth = (rng.random(200) < risks).astype(float)
    truth[:20] = np.nan
    weights = rng.integers(3, size=(2, 200)).astype(float)
    expected = [theirs(truth[20:], risks[20:], sample_weight=row[20:]) for row in weights]
    assert ours(risks, truth).under(weights) == pytest.approx(expected)


def test_ranking_metrics_on_a_worked_case():
    hits, n_true = np.array([[False, True, True], [False, False, False]]), np.array([4, 0])
    assert metrics.recall(hits, n_true, 2) == pytest.approx([1 / 4, np.nan], nan_ok=True)
    assert metrics.precision(hits, n_true, 2) == pytest.approx([1 / 2, np.nan], nan_ok=True)
    assert metrics.ndcg(hits, n_true, 3) == pytest.approx([1.1309 / 2.1309, np.nan], nan_ok=True, abs=1e-4)
