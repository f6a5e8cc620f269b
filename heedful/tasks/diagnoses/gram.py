"""GRAM as a diagnoses model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field

from heedful.explain.cases import Targets
from heedful.explain.effects import effects_of
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.scorer import Attended
from heedful.graph.glove import glove
from heedful.models.gram import Gram, GramShape
from heedful.models.visits import VisitNetwork
from heedful.ragged import Bools, Floats, Ragged
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.visit_model import PAPERS, Encoded, VisitModel, VisitSettings

MAX_GLOVE_VISITS = 100_000


class GramSettings(GramShape, VisitSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**PAPERS, "score_bound": 0.0}
    FORMER: ClassVar[Mapping[str, Any]] = {**VisitSettings.FORMER, "score_bound": 0.0}

    initialisation: Literal["glove", "random"] = Field("glove", description="`glove` is the paper's GRAM+.")

    def lineage(self, codebook: Codebook, code: str) -> list[str]:
        return codebook.lineage(code)


class GramModel(VisitModel):
    SETTINGS, NETWORK = GramSettings, Gram

    def new_network(self, rng: np.random.Generator) -> VisitNetwork:
        network, cohort, n_nodes = super().new_network(rng), self.split.examples.cohort, len(self.task.encoder.nodes)
        if self.settings.initialisation == "glove" and n_nodes:
            rows = self.split.examples.training_visits
            visits = cohort.visits.take(rows[np.sort(rng.permutation(len(rows))[:MAX_GLOVE_VISITS])])
            counts = visits.matrix(len(cohort.codes)) @ self.lineages.matrix(n_nodes)
            network.nodes.weight.data.copy_(glove(counts, self.settings.width, rng))
        return network

    def attended(self, batch: Encoded, inputs: Inputs, mask: Masks, target: Targets) -> Attended | None:
        """The ancestors of the code with the largest effect. The rest share a removed one's weight."""
        cases, nodes = batch.cases, self.task.encoder.nodes
        if not len(positions := mask.kept(cases.code_inputs).values):
            return None
        position = positions[
            np.abs(effects_of(self, batch, mask, target, Ragged.singly(cases.code_inputs.first + positions))).argmax()
        ]
        row = cases.visits.values[position]
        ancestors = {id_: weight for id_, weight in batch.codes[row].ancestors.items() if id_ in nodes}
        attention, embeddings = np.array(list(ancestors.values())), self.network.nodes.weight[nodes.rows(ancestors)]
        rows = np.where(np.arange(len(cases.visits.values)) == position, len(batch.codes), cases.visits.values)
        own_row = replace(cases, visits=replace(cases.visits, values=rows))

        def score_one(keep: Bools) -> Floats:
            weights = keep * np.maximum(attention, 1e-30)
            vectors = torch.cat([batch.vectors, embeddings.new_tensor(weights[None] / weights.sum()) @ embeddings])
            return self.score(
                Encoded(own_row, batch.codes, vectors, np.append(batch.labels, batch.labels[row])), mask, target
            )

        return Attended("ancestor", attention, lambda keep: np.concatenate(list(map(score_one, keep))))


MODEL = GramModel
