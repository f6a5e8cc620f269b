"""Dipole's and GRAM's settings, and the little that differs between the two."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from heedful.graph.glove import glove
from heedful.models.dipole import Dipole, DipoleShape
from heedful.models.gram import Gram, GramShape
from heedful.models.visits import VisitNetwork, VisitShape
from heedful.tasks.diagnoses.codebook import Codebook, LabelKind
from heedful.tasks.settings import Range, Settings, Space

PAPERS = {"recurrence": False, "output": "softmax", "min_count": 1, "visit_dropout": 0.0, "averaging": 0.0}
MAX_GLOVE_VISITS = 100_000


class DiagnosisSettings(Settings, VisitShape):
    READING: ClassVar[tuple[str, ...]] = (*Settings.READING, "system")

    labels: LabelKind | None = Field(None, description="What is predicted. Default: `ccs` for ICD, otherwise `code`.")
    system: str | None = Field(None, description="The code system of rows that name none.")
    window: int = Field(50, ge=1, description="How many of the newest visits are used.")
    min_count: int = Field(2, ge=1, description="A code in fewer visits than this is known only by its ancestors.")

    def search(self) -> Space:
        return super().search() | {
            "width": (32, 64, 128, 256),
            "dropout": Range(0, 0.6),
            "visit_dropout": Range(0, 0.6),
        }

    @abstractmethod
    def network(self, n_nodes: int, n_labels: int) -> VisitNetwork: ...

    @abstractmethod
    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        """The nodes whose embeddings stand for a code, starting with the code."""

    def initialise(self, network: Any, node_counts: sparse.csr_array, rng: np.random.Generator) -> None:
        """`node_counts` is training visits x nodes."""


class DipoleSettings(DipoleShape, DiagnosisSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "roll_up": False, "attend_to_latest": False}

    width: int = DiagnosisSettings.with_default("width", 64)  # each direction's
    visit_dropout: float = DiagnosisSettings.with_default("visit_dropout", 0.4)
    averaging: float = DiagnosisSettings.with_default("averaging", 1.0)
    roll_up: bool = Field(True, description="Count an ICD code's category and CCS group as inputs too.")

    def search(self) -> Space:
        return super().search() | {"attention": ("concat", "general", "location")}

    def network(self, n_nodes: int, n_labels: int) -> Dipole:
        return Dipole(self, n_nodes, n_labels)

    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        return codebook.rolled_up(code) if self.roll_up else [code]


class GramSettings(GramShape, DiagnosisSettings):
    PAPER: ClassVar[Mapping[str, Any]] = PAPERS

    initialisation: Literal["glove", "random"] = Field("glove", description="`glove` is the paper's GRAM+.")

    def network(self, n_nodes: int, n_labels: int) -> Gram:
        return Gram(self, n_nodes, n_labels)

    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        return codebook.ontology.lineage(code)

    def initialise(self, network: Gram, node_counts: sparse.csr_array, rng: np.random.Generator) -> None:
        if self.initialisation == "glove":
            visits = np.sort(rng.permutation(node_counts.shape[0])[:MAX_GLOVE_VISITS])
            network.nodes.weight.data.copy_(glove(node_counts[visits], self.width, rng))
