"""Measures a predictor and the baselines on the same examples."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from heedful.evaluation import metrics
from heedful.evaluation.decisions import RiskFigures
from heedful.evaluation.metrics import Evaluation, Metric, Metrics, Truth
from heedful.evaluation.sections import Section
from heedful.explain.messages import Requests
from heedful.explain.predictor import AnyPredictor
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.ranking import best_first
from heedful.tables.times import Moment
from heedful.tasks.diagnoses.baselines import Baselines, visit_count_bands
from heedful.tasks.diagnoses.clinical import Risks, risk_figures
from heedful.tasks.diagnoses.clinical_report import CAUTION, NO_SUBGROUPS, clinical_section
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.examples import Examples
from heedful.tasks.diagnoses.regression import history_features
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.subgroups import attribute_groups, subgroup_attributes

MODEL = "model"
CUTOFFS = (10, 20)
DEPTH = max(CUTOFFS)
CHUNK = 512
REPORTED_DIAGNOSES = 3
REPORTED_OUTCOMES = 10
FIFTHS = ("rarest", "second rarest", "middle", "second commonest", "commonest")
NAMES = {"^new_(.*)": r"\1 among diagnoses that are new to the patient"} | {
    f"^accuracy(.*)_fifth_{number}": rf"recall\1 among the {words} fifth of labels"
    for number, words in enumerate(FIFTHS, 1)
}
RANKING_METRICS = {"recall": metrics.recall, "precision": metrics.precision, "ndcg": metrics.ndcg}
RISK_METRICS = {
    "auroc": metrics.auroc,
    "auprc": metrics.auprc,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score,
}


class Scores:
    """The model's and the baselines', as examples x labels, a chunk at a time. Labels new to the model come last."""

    def __init__(
        self, predictor: AnyPredictor, encoder: Encoder, baselines: Baselines, cohort: Cohort, examples: Examples
    ) -> None:
        self.predictor, self.baselines, self.cohort, self.examples = predictor, baselines, cohort, examples
        self.n_known = len(encoder.labels)
        unseen = [label for label in examples.labels if label not in encoder.labels and examples.asked is None]
        self.labels = Vocabulary([*encoder.labels, *unseen])
        self.histories = encoder.histories(cohort, examples)
        self.series = encoder.series(cohort, examples)
        self.features = history_features(encoder, cohort, baselines.regression.concepts, examples)
        code_labels = self.labels.rows(map(encoder.label_of, cohort.codes))
        self.visit_labels = cohort.visit_labels(code_labels).matrix(len(self.labels))
        most = REPORTED_DIAGNOSES if examples.asked is None else REPORTED_OUTCOMES
        self.reported, self.risks = best_first(baselines.counts, most), list[Floats]()

    def chunks(self) -> Iterator[tuple[Floats, Bools, dict[str, Floats]]]:
        """The truth, which labels the patient has had before, and the scores."""
        for rows in progress(
            np.array_split(np.arange(len(self.examples)), -(-len(self.examples) // CHUNK)), "Measuring"
        ):
            examples = self.examples.take(rows)
            in_history = Ragged.from_ranges(examples.starts, examples.ends)
            times_had = (in_history.matrix(len(self.cohort.visits)) @ self.visit_labels).toarray()
            rates = self.widened(np.tile(self.baselines.rates, (len(rows), 1)))
            if examples.asked is None:
                own_history = times_had + rates
            else:
                own_history = self.baselines.rates_by_visit_count[visit_count_bands(examples)]
            scores = {
                MODEL: self.of_model(rows),
                "most_frequent": rates,
                "own_history": own_history,
                "logistic_regression": self.widened(self.baselines.regression.risks(self.features[rows])),
            }
            if boosting := self.baselines.boosting:
                scores["gradient_boosting"] = boosting.risks(
                    self.features[rows], self.labels, scores["logistic_regression"]
                )
            truth = examples.truth(self.labels)
            self.risks.append(
                np.stack([x[:, self.reported] for x in (scores[MODEL], scores["logistic_regression"], truth)])
            )
            yield truth, times_had > 0, scores

    def widened(self, scores: Floats) -> Floats:
        return np.pad(scores, ((0, 0), (0, len(self.labels) - self.n_known)))

    def of_model(self, rows: Ints) -> Floats:
        scores = np.zeros((len(rows), len(self.labels)))
        for own, found in zip(scores, self.predictor.scores(map(self.request, rows.tolist())), strict=True):
            own[self.labels.rows(found)] = list(found.values())
        return scores

    def request(self, example: int) -> DiagnosisRequest:
        """From the first visit that the window holds."""
        start, end = self.histories.starts[example], self.examples.ends[example]
        start = self.histories.sources[start] if start < self.histories.ends[example] else end
        history, measured = self.cohort.entries(start, end), self.series.entries(example)
        return DiagnosisRequest.unchecked(history=history, measurements=measured, k=self.n_known)

    def truth(self, example: int) -> Truth:
        examples, labels = self.examples, self.examples.labels.array
        values = dict.fromkeys(() if examples.asked is None else labels[examples.asked[example]], 0.0)
        values |= dict.fromkeys(labels[examples.positives[example]], 1.0)
        time = Moment(float(examples.times[example]), self.cohort.times_are_dates)
        return Truth(
            self.cohort.patient_ids[examples.patients[example]],
            values,
            0.0 if examples.asked is None else None,
            str(time),
        )

    def clinical(self, encoder: Encoder) -> Iterator[tuple[Section, RiskFigures | None]]:
        """For the outcomes, or for the labels that were commonest in training. It follows `chunks`."""
        groups, threshold_of = (
            self.cohort.subgroups.iloc[self.examples.patients].reset_index(drop=True),
            self.predictor.scorer.threshold_of,
        )
        for column in subgroup_attributes(encoder.settings):
            groups[column] = attribute_groups(self.cohort.attributes[column].take(self.examples.latest))
        for row, (predicted, regression, truth) in zip(
            self.reported, np.concatenate(self.risks, axis=1).transpose(2, 0, 1), strict=True
        ):
            label = self.labels[row]
            known, name = ~np.isnan(truth), encoder.codebook.name(label)
            risks, figures = Risks(predicted, truth, self.examples.patients).where(known), None
            if risks.is_reportable:
                figures = risk_figures(label, risks, groups[known], threshold_of(label) if threshold_of else None)
            yield clinical_section(f"{name} ({label})" if name else label, risks, regression[known], figures), figures


def evaluate(
    predictor: AnyPredictor, encoder: Encoder, baselines: Baselines, cohort: Cohort, examples: Examples
) -> Evaluation:
    scored = Scores(predictor, encoder, baselines, cohort, examples)
    headline, results = ("recall_at_10", rankings(scored)) if examples.asked is None else ("auroc", risks(scored))
    requests, (clinical, figures) = Requests(len(examples), scored.request), zip(*scored.clinical(encoder), strict=True)
    has_subgroups = len(cohort.subgroups.columns) or encoder.settings.subgroups
    sections = [CAUTION, *clinical, *[NO_SUBGROUPS] * (not has_subgroups)]
    model, reported = results.pop(MODEL), list(filter(None, figures))
    return Evaluation(
        examples.patients, "patient", headline, model, results, requests, scored.truth, NAMES, sections, reported
    )


def risks(scored: Scores) -> dict[str, Metrics]:
    chunks = list(scored.chunks())
    truth = np.concatenate([chunk_truth for chunk_truth, _, _ in chunks])
    return {
        method: risk_metrics(np.concatenate([scores[method] for _, _, scores in chunks]), truth, scored.labels)
        for method in chunks[0][2]
    }


def risk_metrics(risks: Floats, truth: Floats, outcomes: Vocabulary) -> Metrics:
    """The mean over outcomes and, where there are several, each one's own."""
    each = {
        name: [metric(*columns) for columns in zip(risks.T, truth.T, strict=True)]
        for name, metric in RISK_METRICS.items()
    }
    result = {name: metrics.macro_average(values) for name, values in each.items()}
    if len(outcomes) > 1:
        plain = [re.sub(r"\W+", "_", outcome).strip("_")[:100] for outcome in outcomes]
        suffixes = plain if len(set(plain)) == len(plain) else [f"{text}_{n}" for n, text in enumerate(plain, 1)]
        for name, values in each.items():
            result |= {f"{name}_{suffix}": value for suffix, value in zip(suffixes, values, strict=True)}
    return result


def rankings(scored: Scores) -> dict[str, Metrics]:
    truths, new_truths = [], []
    leaders: dict[str, list[Ints]] = defaultdict(list)
    new_leaders: dict[str, list[Ints]] = defaultdict(list)
    for truth, had, scores in scored.chunks():
        truths.append(sparse.csr_array(truth))
        new_truths.append(sparse.csr_array(truth * ~had))
        for method, values in scores.items():
            leaders[method].append(top_labels(values))
            new_leaders[method].append(top_labels(values * ~had))
    all_truth, new_truth = sparse.vstack(truths, format="csr"), sparse.vstack(new_truths, format="csr")
    results = {}
    for method in leaders:
        top, new_top = np.concatenate(leaders[method]), np.concatenate(new_leaders[method])
        results[method] = {
            **ranking_metrics(top, all_truth, ""),
            **ranking_metrics(new_top, new_truth, "new_"),
            **accuracy_by_frequency(top, all_truth, scored.baselines.counts),
        }
    return results


def top_labels(scores: Floats) -> Ints:
    """Each row's best labels. A label with no score is not a prediction, and stands as -1."""
    top = np.array([best_first(row, DEPTH) for row in scores])
    return np.where(np.take_along_axis(scores, top, 1) > 0, top, -1)


def hits_of(top: Ints, truth: sparse.csr_array) -> Bools:
    rows = np.repeat(np.arange(len(top)), top.shape[1])
    return (truth[rows, top.ravel()].reshape(top.shape) > 0) & (top >= 0)


def ranking_metrics(top: Ints, truth: sparse.csr_array, prefix: str) -> Metrics:
    hits, n_true = hits_of(top, truth), np.diff(truth.indptr).astype(np.int64)
    return {
        f"{prefix}{name}_at_{k}": metrics.mean(metric(hits, n_true, k))
        for name, metric in RANKING_METRICS.items()
        for k in CUTOFFS
    }


def accuracy_by_frequency(top: Ints, truth: sparse.csr_array, training_counts: Floats) -> Metrics:
    """GRAM's measure: how often a true label is among the leaders, averaged over the labels of each fifth.

    The fifths hold equal numbers of labels, from the rarest in training to the commonest.
    """
    hits = hits_of(top, truth)
    found = sparse.csr_array((np.ones(hits.sum()), (hits.nonzero()[0], top[hits])), truth.shape)

    def within(labels: Ints) -> Metric:
        right, due = found[:, labels].T.tocsr(), truth[:, labels].T.tocsr()
        return Metric(lambda weights: metrics.mean_of_known(metrics.ratio(right @ weights.T, due @ weights.T), axis=0))

    bands = np.array_split(np.argsort(training_counts, kind="stable"), len(FIFTHS))
    return {f"accuracy_at_{DEPTH}_fifth_{number}": within(band) for number, band in enumerate(bands, 1)}
