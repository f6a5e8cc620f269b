"""Training DKN on one log, split by time."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation, logistic_losses
from heedful.explain.predictor import Predictor
from heedful.features.lexicon import Lexicon
from heedful.features.splits import Part, split_by_time
from heedful.models.dkn import Dkn, Titles
from heedful.progress import say
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.clicks.catalogue import Articles, Catalogue
from heedful.tasks.clicks.contest import Experience, hold_contest
from heedful.tasks.clicks.knowledge import Knowledge, given_vectors, read_graph
from heedful.tasks.clicks.log import read_log
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.clicks.titles import TitleSet
from heedful.tasks.recommenders.settings import BY_TIME, record_end
from heedful.tasks.task import Experiment, weights_of
from heedful.tasks.words import save_lexicon

LEAST_SLOPE = 0.01
FLAT_SCORES = (
    "Higher scores did not mean more clicks where the model was calibrated, so its probabilities are all near the "
    "base rate and its effects are tiny."
)


class Step(NamedTuple):
    titles: Titles
    clicks: Tensor  # [B, H], rows of the titles
    click_mask: Tensor
    candidates: Tensor  # [B, C]
    candidate_mask: Tensor
    clicked: Tensor  # [B, C]


class ClickExperiment(Experiment[Dkn, Step]):
    settings: DknSettings
    split = BY_TIME

    def __init__(self, dataset: Dataset, settings: DknSettings, seed: int) -> None:
        self.settings = settings
        self.summary = summary = dataset.summary
        articles = Articles.read(dataset)
        summary.count("articles", len(articles.titles))
        self.graph, labels = read_graph(dataset, articles, settings.hops)
        self.given_vectors = given_vectors(dataset, self.graph.entities)
        self.catalogue = Catalogue.of(articles, self.graph.entities, labels, settings.title_words)
        with_entities = sum(bool(title.entities) for title in self.catalogue.titles)
        summary.count("articles with entities", with_entities)
        if linked := with_entities - articles.mentions["item_id"].nunique():
            summary.notes.append(f"{linked:,} titles without mentions were linked by the entity names already known.")
        self.log = log = read_log(dataset, self.catalogue.items, settings, seed)
        if len(sorted_set(log.times)) < len(Part):
            raise UserError("A split by time needs impressions at three or more different times. Check `time`.")
        parts = split_by_time(log.times, settings.validation_share, settings.test_share)
        self.pretrained = settings.read_word_vectors((title.words for title in self.catalogue.titles), dataset)
        self.knowledge: Knowledge | None = None
        self.use_parts(parts, known_until=log.times[parts == Part.TRAINING].max())
        for part, rows in self.parts.items():
            summary.count(f"{part.name.lower()} impressions", len(rows))
            if len(sorted_set(log.offered(rows)[1])) < 2:
                raise UserError(
                    f"The {part.name.lower()} part lacks clicks or unclicked articles. The log is too small."
                )

    def use_parts(self, parts: Ints, known_until: float) -> None:
        self.parts = {part: np.flatnonzero(parts == part) for part in Part}
        self.known_until = known_until
        training, titles = self.parts[Part.TRAINING], self.catalogue.titles
        seen = sorted_set(
            self.log.shown.take(training).values, self.log.clicks.until(self.log.times[training[-1]]).values
        )
        self.lexicon = Lexicon.fit((titles[item].words for item in seen), self.settings.min_count, self.pretrained)
        self.titles = TitleSet.of(titles, self.lexicon)

    def refitting(self) -> ClickExperiment | None:
        """Everything but the newest impressions, which calibrate."""
        if not self.settings.refit:
            return None
        again, parts = copy.copy(self), np.full(len(self.log.times), Part.TRAINING)
        test = self.parts[Part.TEST]
        newest = test[len(test) // 2 :]
        parts[newest if len(sorted_set(self.log.offered(newest)[1])) == 2 else test] = Part.VALIDATION
        again.use_parts(parts, known_until=np.inf)
        return again

    def new_network(self, rng: np.random.Generator) -> Dkn:
        with torch.random.fork_rng(devices=[]):  # the starting weights are the same whether or not this has been done
            self.knowledge = self.knowledge or Knowledge.learn(self.graph, self.given_vectors, self.settings, rng)
        return Dkn(
            self.settings, self.settings.word_embedding(self.lexicon, self.pretrained), *self.knowledge.tensors()
        )

    def figures(self) -> dict[str, float]:
        return self.knowledge.figures if self.knowledge else {}

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        return self.steps_of_runs(self.parts[part], 1, rng)

    def batch(self, examples: Ints, rng: np.random.Generator) -> Step:
        """Of a long impression, every click and a few of the rest."""
        shown, clicked = self.log.offered(examples)
        order = np.lexsort((rng.random(len(clicked)), ~clicked, shown.owners))
        n_clicks = np.bincount(shown.owners, clicked)
        kept = shown.places < (n_clicks + self.settings.negatives * np.maximum(1, n_clicks))[shown.owners]
        return self.step(examples, Ragged(shown.values[order], shown.offsets).where(kept), clicked[order][kept])

    def step(self, examples: Ints, shown: Ragged, clicked: np.ndarray) -> Step:
        (clicks, click_mask), (candidates, mask) = (
            self.log.histories(examples, self.settings.window).padded(),
            shown.padded(),
        )
        items, truth = sorted_set(clicks, candidates), np.zeros(mask.shape, dtype=np.float32)
        truth[mask] = clicked
        arrays = (np.searchsorted(items, clicks), click_mask, np.searchsorted(items, candidates), mask, truth)
        return Step(self.titles.tensors(items), *map(torch.from_numpy, arrays))

    def loss(self, network: Dkn, batch: Step) -> Tensor:
        logits, mask = network(*batch[:4]).logits, batch.candidate_mask
        logistic = (F.binary_cross_entropy_with_logits(logits, batch.clicked, reduction="none") * mask).sum(-1)
        if self.settings.loss == "logistic":
            return logistic
        log_shares = logits.masked_fill(~mask, -1e4).log_softmax(-1)
        return logistic / (1 + self.settings.negatives) - (log_shares * batch.clicked).sum(-1)

    @torch.no_grad()
    def calibration(self, network: Dkn) -> Floats:
        """On whole validation impressions, since training saw only some of the unclicked articles."""
        logits, truth = [], []
        for examples in self.plan(Part.VALIDATION, np.random.default_rng(0)):
            step = self.step(examples, *self.log.offered(examples))
            logits.append(network(*step[:4]).logits[step.candidate_mask])
            truth.append(step.clicked[step.candidate_mask])
        return platt_scaling(torch.cat(logits).double().numpy(), torch.cat(truth).numpy())

    def experience(self) -> Experience:
        return Experience.of(self.log, self.parts[Part.TRAINING], self.known_until, len(self.catalogue.items))

    def contents(self, network: Dkn) -> Contents:
        assert self.knowledge is not None
        contents = Contents(weights_of(network), arrays={"calibration": self.calibration(network)})
        if contents.arrays["calibration"][0] <= LEAST_SLOPE and FLAT_SCORES not in self.summary.notes:
            self.summary.notes.append(FLAT_SCORES)
            say(FLAT_SCORES)
        for part in (self.catalogue, self.knowledge, self.experience()):
            part.save(contents)
        save_lexicon(self.lexicon, contents)
        record_end(contents, self.log.times[self.parts[Part.VALIDATION]].max(), self.log.times_are_dates)
        return contents

    def contest(self, predictor: Predictor, contents: Contents) -> Evaluation:
        catalogue = self.catalogue
        entries = catalogue.items.ids
        return hold_contest(
            predictor,
            self.log,
            self.parts[Part.TEST],
            entries,
            catalogue.titles,
            self.graph.neighbours(),
            self.experience(),
            self.settings.window,
        )


def platt_scaling(logits: Floats, truth: Floats) -> Floats:
    """The slope and intercept of the best sigmoid. The slope stays positive, so the ranking is never reversed."""
    clicks, others = truth.sum(), (1 - truth).sum()
    targets = np.where(truth > 0, (clicks + 1) / (clicks + 2), 1 / (others + 2))

    def loss(line: Floats) -> float:
        return float(np.mean(logistic_losses(line[0] * logits + line[1], targets)))

    return minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=[(LEAST_SLOPE, None), (None, None)]).x
