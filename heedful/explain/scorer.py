"""What a model supplies so that it can predict and explain: it chooses outputs once, and scores them under masks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Cases, Choices, Outputs, Targets
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.messages import Request
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.ranking import best_first

B = TypeVar("B")
MASKS_A_PASS = 256
SCORES_A_PASS = 8_000_000
MAX_EFFECTS = 4_000
SORTED_WHOLE = 64
HAS_SPREADS, ASKS_BACK = "has_spreads", "asks_back"  # among a bundle's facts


class TokenEvidence(NamedTuple):
    span: tuple[int, int]
    evidence: list[Node]


@dataclass(frozen=True)
class Attended:
    """Things that one attention chooses between, and one target's score with any of them taken away."""

    kind: str
    attention: Floats
    score: Callable[[Bools], Floats]  # from masks x things


class Scorer(ABC, Generic[B]):
    """B is a batch of cases, as `encode` leaves it."""

    CONTRASTS: ClassVar[bool] = False  # whether a reason should say why this output leads, and not another
    GRADED_KINDS: ClassVar[tuple[str, ...]] = ()  # where the top of the evidence has more than one attention

    request_type: type[Request]
    threshold_of: Callable[[str], float] | None = None  # the least score at which a label is flagged
    label_fields: Callable[[str], dict[str, Any]] | None = None  # what else a prediction says of its label
    least_in_set: float | None = None  # the least score of a label set's members

    @abstractmethod
    def read(self, requests: Sequence[Any]) -> Cases:
        """Never looks at `without`, so that nothing takes a removed input's place."""

    def encode(self, cases: Any) -> B:
        """Work that all the masks share. It may list further inputs as ignored, such as unknown words."""
        return cases

    @abstractmethod
    def score(self, batch: B, masks: Masks, targets: Targets) -> Floats:
        """The final score of each of `targets.rows.values`. For texts, a row of terms that add up to it."""

    def score_every_label(self, batch: B, masks: Masks) -> Floats:
        """Masks x labels. Needed only where a request may leave out its candidates."""
        raise NotImplementedError

    @abstractmethod
    def evidence(self, batch: B, mask: Masks, targets: Targets) -> list[list[Node]]:
        """For each target of one mask, the kept inputs that bear on it, with their attention."""

    def spreads(self, batch: B, masks: Masks, targets: Targets) -> Floats | None:
        """For an ensemble, how much its members differ on each of `targets.rows.values`."""
        return None

    def response_fields(self, batch: B, masks: Masks) -> list[dict[str, Any]]:
        """For each mask, what the response says besides its predictions."""
        return [{}] * len(masks)

    def tokens(self, batch: B, mask: Masks, targets: Targets) -> list[list[TokenEvidence]]:
        """For each text of one mask, its tokens, in the order of the score's terms."""
        return []

    def own_topics(self, evidence: list[Node]) -> Iterable[tuple[Topic, float]]:
        """Those that follow one label's attention, each with its weight."""
        return ()

    def token_topics(self, text: str, tokens: list[TokenEvidence]) -> Iterable[tuple[Topic, float]]:
        """The same, from the attention of each word of a written text."""
        return ()

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterable[Topic]:
        """What the reasons for these labels, which rest on the same inputs, may be about."""
        return ()

    def most_effects(self, targets: Targets) -> int:
        """How many inputs' effects one answer may hold."""
        return MAX_EFFECTS

    def work(self, batch: B, masks: Masks, n_targets: Ints) -> Floats:
        """The share of one pass's memory that each mask takes."""
        return np.full(len(masks), 1 / MASKS_A_PASS)

    def pictures(self, ids: Iterable[str]) -> dict[str, bytes]:
        """JPEG thumbnails of those items that have one."""
        return {}

    def decode(self, batch: B, masks: Masks, choices: Choices) -> Outputs:
        """Each case's outputs: by default its k best labels. Equal scores keep their order."""
        asked, found = choices.candidates, []

        def add_best(cases: Ints, scores: Floats, labels: Ints | None) -> None:
            top, columns = top_k(scores, min((k := choices.k[cases]).max(), scores.shape[1]))
            rows, ranks = ((top != -np.inf) & (np.arange(top.shape[1]) < k[:, None])).nonzero()
            columns = columns[rows, ranks]
            found.append((cases[rows], columns if labels is None else labels[rows, columns], top[rows, ranks]))

        for cases, targets, terms in self.scored(batch, masks, asked):
            labels, is_real = targets.rows.padded()
            scores = np.full(is_real.shape, -np.inf)
            scores[is_real] = terms.sum(1)
            add_best(cases, scores, labels)
        if len(open_cases := choices.is_open.nonzero()[0]):
            work = self.work(batch, masks, choices.is_open.astype(np.int64)) + len(asked.labels) / SCORES_A_PASS
            for cases in passes(open_cases, work):
                scores, excluded = self.score_every_label(batch, masks.take(cases)), choices.excluded.take(cases)
                scores[excluded.owners, excluded.values] = -np.inf
                for row, case in enumerate(cases.tolist() if any(choices.barred) else ()):
                    if barred := choices.barred[case]:
                        rule_out(scores[row], barred())
                add_best(cases, scores, None)
        owners, labels, scores = map(np.concatenate, zip(*found or [(asked.rows.values,) * 3], strict=True))
        order = owners.argsort(kind="stable")
        ranked = Ragged.from_owners(owners[order], labels[order], len(masks))
        return Outputs(asked.with_rows(ranked), finite(scores[order]))

    def scored(self, batch: B, masks: Masks, targets: Targets) -> Iterator[tuple[Ints, Targets, Floats]]:
        """`score` in passes of bounded size: some masks, their targets, and targets x terms. A label has one term."""
        if len(targets.rows.values):
            n_targets = targets.rows.lengths
            for some in passes(n_targets.nonzero()[0], self.work(batch, masks, n_targets)):
                own = targets.take(some)
                yield some, own, finite(self.score(batch, masks.take(some), own)).reshape(len(own.rows.values), -1)

    def terms(self, batch: B, masks: Masks, targets: Targets) -> Floats:
        """All of `scored`, in the targets' order."""
        parts = list(self.scored(batch, masks, targets))
        terms = np.zeros((len(targets.rows.values), max((part.shape[1] for _, _, part in parts), default=1)))
        for some, _, part in parts:
            terms[targets.rows.positions(some).values, : part.shape[1]] = part
        return terms

    def graded(self, evidence: list[Node]) -> list[Node]:
        """The inputs between which one attention chooses."""
        return [node for node in evidence if not self.GRADED_KINDS or node["kind"] in self.GRADED_KINDS]

    def attended(self, batch: B, inputs: Inputs, mask: Masks, target: Targets) -> Attended | None:
        """For one mask and one target. A model whose attention lies inside its inputs overrides this."""
        nodes = self.graded([node for node in self.evidence(batch, mask, target)[0] if node["attention"] is not None])
        case, pointers = int(mask.cases[0]), [node["input"] for node in nodes]
        numbers = np.array(list(map(inputs.numbers({case: pointers})[case].get, pointers)))

        def score(keep: Bools) -> Floats:
            owners, things = (~keep).nonzero()
            masks = mask.varied(Ragged.from_owners(owners, numbers[things], len(keep)))
            return self.terms(batch, masks, target.take(np.zeros_like(masks.cases))).sum(1)

        return Attended(nodes[0]["kind"], np.array([node["attention"] for node in nodes]), score) if nodes else None


def passes(masks: Ints, work: Floats) -> Iterator[Ints]:
    """These masks in groups of similar size, since each is padded to the largest of its group."""
    masks = masks[work[masks].argsort(kind="stable")]
    while len(masks):
        stop_if_unwanted()
        count = max(1, (work[masks] * np.arange(1, len(masks) + 1)).searchsorted(1.0, side="right"))
        yield masks[:count]
        masks = masks[count:]


def rule_out(scores: Floats, is_barred: Bools) -> None:
    import torch  # whose masked fill, unlike NumPy's, does not branch

    torch.from_numpy(scores).masked_fill_(torch.from_numpy(is_barred), -np.inf)


def top_k(scores: Floats, k: int) -> tuple[Floats, Ints]:
    """`best_first` of every row, with its scores. NaN comes first, so that it is noticed."""
    import torch  # which commands that only read results do not need

    if scores.shape[1] <= max(k, SORTED_WHOLE):
        values, columns = torch.from_numpy(scores).sort(descending=True, stable=True)
        return values.numpy()[:, :k], columns.numpy()[:, :k]
    top, places = (part.numpy() for part in torch.from_numpy(scores).topk(k + 1))
    for row in ((top[:, 1:] == top[:, :-1]) & (top[:, 1:] > -np.inf)).any(1).nonzero()[0]:
        places[row, :k] = best_first(scores[row], k)
    return top[:, :k], places[:, :k]


def finite(scores: Floats) -> Floats:
    """JSON would carry NaN as null, under a status that says all is well."""
    if not np.isfinite(scores).all():
        raise FloatingPointError("The model gave a score that is not a finite number.")
    return scores
