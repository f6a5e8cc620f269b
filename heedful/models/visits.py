"""What Dipole and GRAM share: a batch of visit histories, and the layer that turns a state into log-odds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import FAST_GAIN
from heedful.models.hiding import Dropout, HideRows
from heedful.models.recurrent import Pack

RECURRENCE_FEATURES = 4
HIDDEN_SHARE = 0.05


class VisitShape(BaseModel):
    width: int = Field(128, ge=1, le=MAX_WIDTH, description="Size of embeddings and recurrent states.")
    dropout: float = Field(0.3, ge=0, lt=1, description="Share of the final state that training drops.")
    visit_dropout: float = Field(0.2, ge=0, lt=1, description="Share of each visit vector that training drops.")
    recurrence: bool = Field(True, description="Learn a term for labels that are already in the history.")
    output: Literal["sigmoid", "softmax"] = Field("sigmoid", description="`softmax` makes diagnoses compete.")


class Lineages(NamedTuple):
    """For each of C codes, the P embedding rows that stand for it, nearest first."""

    nodes: Tensor  # [P]
    owners: Tensor  # [P], which code
    offsets: Tensor  # [C + 1]


class Recurrence(NamedTuple):
    """The R pairs of a history and a label that is in it. For a network that scores each visit, that is a history."""

    histories: Tensor  # [R]
    labels: Tensor  # [R]
    features: Tensor  # [R, RECURRENCE_FEATURES]


class VisitBatch(NamedTuple):
    """V visits in sequences, and E examples. An example is a prefix of one sequence."""

    codes: Tensor  # [N], rows of the table of code vectors, visit after visit
    visit_offsets: Tensor  # [V + 1]
    forwards: Pack  # each sequence
    places: Tensor  # [V], in `forwards`
    latest: Tensor  # [E], each example's last visit
    backwards: Pack | None  # each example, from its last visit to its first
    attributes: Tensor  # [V, F]
    recurrence: Recurrence


class AttributeLayout(NamedTuple):
    """F features that stand for A attributes."""

    owners: Tensor  # [F], which attribute
    missing: Tensor  # [F], their values where it is missing
    hidden: Tensor  # [A], whether training hides it now and then
    hides_codes: bool = False  # of a visit now and then, where its attributes alone may have to stand for it


NO_ATTRIBUTES = AttributeLayout(torch.zeros(0, dtype=torch.long), torch.zeros(0), torch.zeros(0))


class AttributeTerms(nn.Module):
    """A visit's attributes join the sum of its codes, and also reach the log-odds directly."""

    owners: Tensor
    missing: Tensor
    shares: Tensor

    def __init__(self, layout: AttributeLayout, width: int, n_labels: int) -> None:
        super().__init__()
        for name, values in (
            ("owners", layout.owners),
            ("missing", layout.missing),
            ("shares", HIDDEN_SHARE * layout.hidden),
        ):
            self.register_buffer(name, values, persistent=False)
        self.visit, self.direct = (nn.Linear(len(layout.owners), size, bias=False) for size in (width, n_labels))
        nn.init.normal_(self.visit.weight, std=0.02)
        nn.init.zeros_(self.direct.weight)

    def forward(self, features: Tensor) -> Tensor:
        """[V, F], with some hidden in training."""
        if self.training:
            hidden = torch.rand(len(features), len(self.shares), device=features.device) < self.shares
            features = torch.where(hidden[:, self.owners], self.missing, features)
        return features


class CodeVectors(NamedTuple):
    vectors: Tensor  # [C, D]
    attention: Tensor | None  # [P]


class VisitOutput(NamedTuple):
    log_odds: Tensor  # [E, labels]
    attention: Callable[[Tensor], Tensor] | None = None  # from T labels to [steps of `backwards`, T]


class VisitNetwork(nn.Module, ABC):
    """y = output(state) + direct(attributes) + r' (w + w_label).

    r says how often and how lately the label is in the history. The last two terms are in neither paper. Without the
    last, a narrow state has to carry every chronic diagnosis.
    """

    READS_BACKWARDS = False
    nodes: nn.Embedding
    base_log_odds: Tensor

    def __init__(self, shape: VisitShape, n_labels: int, attributes: AttributeLayout) -> None:
        super().__init__()
        self.softmax_output = shape.output == "softmax"
        self.dropout = Dropout(shape.dropout)
        self.visit_dropout = Dropout(shape.visit_dropout)
        self.output = nn.Linear(shape.width, n_labels)
        self.shared_recurrence = nn.Parameter(torch.zeros(RECURRENCE_FEATURES))
        self.label_recurrence = nn.Parameter(torch.zeros(n_labels, RECURRENCE_FEATURES))
        self.attributes = AttributeTerms(attributes, shape.width, n_labels) if len(attributes.owners) else None
        self.hide_codes = HideRows(HIDDEN_SHARE * attributes.hides_codes)
        self.register_buffer("base_log_odds", torch.zeros(n_labels))

    @abstractmethod
    def embed(self, lineages: Lineages) -> CodeVectors: ...

    @abstractmethod
    def read(self, visit_sums: Tensor, attributes: Tensor, batch: VisitBatch) -> VisitOutput:
        """From [V, D] sums of code vectors and [V, F] attributes, to each example's logits, less the base rates."""

    def forward(self, lineages: Lineages, batch: VisitBatch) -> VisitOutput:
        return self.predict(self.embed(lineages).vectors, batch)

    def predict(self, code_vectors: Tensor, batch: VisitBatch) -> VisitOutput:
        sums = F.embedding_bag(batch.codes, code_vectors, batch.visit_offsets, mode="sum", include_last_offset=True)
        attributes = batch.attributes
        if self.attributes:
            attributes = self.attributes(attributes)
            sums = self.hide_codes(sums) + self.attributes.visit(attributes)
        logits, attention = self.read(sums, attributes, batch)
        logits = logits + self.base_log_odds
        return VisitOutput(torch.logit(logits.softmax(-1), eps=1e-7) if self.softmax_output else logits, attention)

    def logits(self, states: Tensor, attributes: Tensor, recurrence: Recurrence) -> Tensor:
        """For each history, from its state and its latest visit's attributes."""
        logits, (histories, labels, features) = self.output(self.dropout(states)).float(), recurrence
        if self.attributes:
            logits = logits + self.attributes.direct(attributes)
        weights = FAST_GAIN * self.shared_recurrence + self.label_recurrence.index_select(0, labels)
        places, terms = histories * logits.shape[1] + labels, (features * weights).sum(-1)
        return logits.flatten().index_add(0, places, terms).view_as(logits)
