"""GRAM as a diagnoses model."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from heedful.explain.cases import Targets
from heedful.explain.effects import effects_of
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.scorer import Attended
from heedful.graph.glove import glove
from heedful.models.gram import Gram, GramShape
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tasks.diagnoses.batches import lineage_tensors
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.visit_model import PAPERS, Encoded, Network, VisitModel, VisitSettings
from heedful.tasks.model import to_device

MAX_GLOVE_VISITS = 100_000


class GramSettings(GramShape, VisitSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "score_bound": 0.0}
    FORMER: ClassVar[Mapping[str, Any]] = {**VisitSettings.FORMER, "score_bound": 0.0}

    initialisation: Literal["glove", "random"] = Field("glove", description="`glove` is the paper's GRAM+.")

    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        return codebook.lineage(code)


class GramModel(VisitModel):
    SETTINGS, NETWORK = GramSettings, Gram

    def new_network(self, rng: np.random.Generator) -> Network:
        network, cohort, n_nodes = super().new_network(rng), self.split.examples.cohort, len(self.task.encoder.nodes)
        if self.settings.initialisation == "glove" and n_nodes:
            rows = self.split.examples.training_visits
            visits = cohort.visits.take(rows[np.sort(rng.permutation(len(rows))[:MAX_GLOVE_VISITS])])
            counts = visits.matrix(len(cohort.codes)) @ self.lineages.matrix(n_nodes)
            vectors = glove(counts, self.settings.width, rng)
            for member in network.members:
                member.nodes.weight.data.copy_(vectors)
        return network

    def attended(self, batch: Encoded, inputs: Inputs, mask: Masks, target: Targets) -> Attended | None:
        """The ancestors of the code with the largest effect. The rest share a removed one's weight."""
        cases = batch.cases
        if not len(positions := mask.kept(cases.code_inputs).values):
            return None
        position = positions[
            np.abs(effects_of(self, batch, mask, target, Ragged.singly(cases.code_inputs.first + positions))).argmax()
        ]
        row = cases.visits.values[position]
        lineage = to_device(lineage_tensors(self.task.encoder.lineages([cases.codes[row]])), self.device)
        attention = torch.stack([cast(Tensor, member.embed(lineage).attention) for member in self.network.members])
        embeddings = torch.stack([member.nodes(lineage.nodes) for member in self.network.members])

        def rows_of(positions: Ints) -> Ints:
            """Under each mask, the code has a vector of its own."""
            is_varied = positions == position
            return np.where(is_varied, len(batch.codes) - 1 + is_varied.cumsum(), batch.rows_of(positions))

        def score(keep: Bools) -> Floats:
            weights = self.tensor(keep) * attention[:, None].clamp(min=1e-30)
            vectors = (weights / weights.sum(-1, keepdim=True) @ embeddings).transpose(0, 1).flatten(1)
            labels, copies = np.append(batch.labels, batch.labels[row].repeat(len(keep))), np.zeros(len(keep), np.int64)
            varied = Encoded(cases, batch.codes, torch.cat([batch.vectors, vectors]), labels, rows_of)
            return self.score(varied, mask.take(copies), target.take(copies))

        return Attended("ancestor", attention.mean(0).cpu().numpy(), score)


MODEL = GramModel
