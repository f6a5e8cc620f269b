"""Scores a diagnosis request's visits, codes, attributes and dates under keep-masks."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.explain.bare import BareScores, Fields, regular
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.effects import keep_mask
from heedful.explain.nodes import Node, node, settled
from heedful.explain.scorer import Attended, Inputs, Reading, Scorer, Trial, choose_labels
from heedful.features.caching import text_cache
from heedful.features.icd import ICD_SYSTEMS
from heedful.models.visits import VisitOutput
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of
from heedful.tasks.diagnoses.attributes import gaps_of
from heedful.tasks.diagnoses.bare import BareReader
from heedful.tasks.diagnoses.batches import lineage_tensors, visit_batch
from heedful.tasks.diagnoses.encoder import Encoder, Histories
from heedful.tasks.diagnoses.reading import AMBIGUOUS, Code, History, read_history
from heedful.tasks.diagnoses.request import DiagnosisRequest, Visit
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.task import to_device, with_weights

CACHED_CODES = 20_000
VISITS_A_PASS = 8_192


class DiagnosisScorer(Scorer[DiagnosisRequest, History]):
    request_type = DiagnosisRequest
    BARE_FIELDS = frozenset({"history"})

    def __init__(self, contents: Contents, settings: DiagnosisSettings, device: torch.device) -> None:
        self.encoder, self.device = Encoder.load(contents, settings), device
        self.codebook, self.settings = self.encoder.codebook, settings
        self.network = with_weights(self.encoder.network(), contents, device)
        self.common_codes = contents.facts["common_codes"]
        self.base_rates = expit(contents.weights["base_log_odds"])
        self.label_names = [self.codebook.name(label) or label for label in self.encoder.labels]
        self.code = text_cache(self._embed, CACHED_CODES)
        self.meaning = text_cache(self._meaning, CACHED_CODES)
        self.folded_labels = {label.casefold(): row for row, label in enumerate(self.encoder.labels)}
        for code in self.encoder.nodes.ids[:1]:  # so that no request waits for imports
            self.code(code)

    def _embed(self, code: str) -> Code | None:
        lineage = self.encoder.lineage(code)
        if not lineage:
            return None
        rows = lineage_tensors(Ragged.from_lists([self.encoder.nodes.known_rows(lineage)]))
        vectors, attention = self.network.embed(to_device(rows, self.device))
        weights = {} if attention is None else {code: 0.0} | dict(zip(lineage, attention.tolist(), strict=True))
        ancestors = [
            node("ancestor", id=id_, name=self.codebook.name(id_) or id_, attention=w) for id_, w in weights.items()
        ]
        label = self.encoder.recurring_label(code)
        return Code(code, self.codebook.name(code) or code, vectors[0], label, weights, settled(ancestors))

    def _meaning(self, text: str, system: str | None) -> Code | str:
        """What a code means to this model, or the reason why it means nothing."""
        readings = self.codebook.readings(text, system)
        valid = [name for name, code in readings.items() if name in ICD_SYSTEMS or self.code(code)]
        likely = [name for name in valid if name in self.codebook.systems] or valid
        # Most four-digit diagnoses are spelt like a procedure too. Only one that training saw makes that unclear.
        likely = [
            name for name in likely if name not in self.codebook.inputs or readings[name] in self.encoder.nodes
        ] or likely
        if all(name in ICD_SYSTEMS for name in likely):
            likely = [name for name in likely if readings[name] in self.codebook.catalogue] or likely
        if len(likely) > 1:
            return AMBIGUOUS
        if likely and (meaning := self.code(readings[likely[0]])):
            return meaning
        carried, code = self.codebook.split_prefix(text.strip())
        named = carried or (system and self.codebook.prefix(system))
        if self.codebook.has_icd and (doubt := self.codebook.doubt(code, self.codebook.catalogue)):
            return f"marked as {doubt}"
        if named and named not in self.codebook.systems and not (named in ICD_SYSTEMS and self.codebook.has_icd):
            return "of a code system that this model was not trained on"
        if any(name not in self.codebook.inputs or name == named for name in readings):
            return "not seen in training"
        return f"not a known {ICD_SYSTEMS[named].title if named else 'ICD-9 or ICD-10'} code"

    def read(self, request: DiagnosisRequest) -> Reading[History]:
        inputs = Inputs()
        history = read_history(request, self.meaning, self.encoder, inputs)
        chosen = choose_labels(len(self.label_names), self._label_row, request.candidates, request.exclude, inputs)
        return Reading(inputs, *chosen, history)

    def _label_row(self, pointer: str, text: str) -> int:
        """A label's own, or that of a code in any spelling that a history takes."""
        if (row := self.encoder.labels.row(text)) >= 0:
            return row
        codes = self.codebook.readings(text, None).values()
        listed = [code for code in codes if code in self.codebook.catalogue] or codes
        rows = set(self.encoder.labels.known_rows(map(self.encoder.label_of, listed)))
        if len(rows) > 1:
            raise RequestError(pointer, "This code is valid in more than one system. Write it like ICD9:E030.")
        return rows.pop() if rows else self.folded_labels.get(text.strip().casefold(), -1)

    def score(self, trials: Sequence[Trial[History]]) -> list[Floats]:
        scores = [np.tile(self.base_rates[trial.labels], (len(trial.keep), 1)) for trial in trials]
        for pieces in passes(trials):
            stop_if_unwanted()
            parts = [Trial(trials[n].reading, trials[n].keep[masks], trials[n].labels) for n, masks in pieces]
            risks = self._run(parts).log_odds.sigmoid().cpu().numpy()
            for (n, masks), rows in zip(pieces, np.split(risks, np.cumsum([len(m) for _, m in pieces])), strict=False):
                scores[n][masks] = rows[:, trials[n].labels]
        return scores

    def _run(self, trials: Sequence[Trial[History]]) -> VisitOutput:
        """One example for each mask. Every mask must keep a visit."""
        table: dict[Code, int] = {}
        rows, visit_sizes, lengths, values = [], [], [], []
        for trial in trials:
            history = trial.reading.content
            masks, codes = history.kept_codes(trial.keep).nonzero()
            rows.append(np.array([table.setdefault(code, len(table)) for code in history.codes], dtype=int)[codes])
            n_visits, kept = len(history.visits), history.kept_visits(trial.keep)
            sizes = np.bincount(masks * n_visits + history.code_visits[codes], minlength=len(trial.keep) * n_visits)
            visit_sizes.append(sizes[kept.ravel()])
            values.append(history.kept_values(trial.keep)[kept])
            lengths.append(kept.sum(1))
        visits = Ragged(np.concatenate(rows), offsets_of(np.concatenate(visit_sizes)))
        bounds = offsets_of(np.concatenate(lengths))
        histories = Histories(visits, bounds[:-1], bounds[1:], np.concatenate(values))
        return self._predict(histories, table)

    def _predict(self, histories: Histories, table: Collection[Code]) -> VisitOutput:
        labels = np.array([code.recurring_label for code in table], dtype=np.int64)
        batch = visit_batch(histories, labels, self.encoder.attributes, self.network.READS_BACKWARDS)
        vectors = torch.stack([code.vector for code in table]) if table else self.network.nodes.weight[:1]
        return self.network.predict(vectors, to_device(batch, self.device))

    def score_bare(self, requests: Sequence[Fields]) -> BareScores | None:
        reader = BareReader(self.meaning, self.encoder)
        places, histories = reader.histories(regular(requests, reader.read))
        if histories is None:
            return None
        risks = self._predict(histories, reader.table).log_odds.sigmoid_().cpu().numpy()
        return BareScores(places, risks, None, self.encoder.labels.ids, self.label_names)

    def evidence(self, trial: Trial[History]) -> list[list[Node]]:
        history, pointers = trial.reading.content, trial.reading.inputs.pointers
        parts: dict[int, list[Node]] = {n: [] for n in np.flatnonzero(history.kept_visits(trial.keep)[0]).tolist()}
        for n in np.flatnonzero(history.kept_codes(trial.keep)[0]).tolist():
            code = history.codes[n]
            found = node("code", input=pointers[history.code_columns[n]], id=code.id, name=code.name, parts=code.parts)
            parts[int(history.code_visits[n])].append(found)
        values = history.kept_values(trial.keep)[0][list(parts)]
        for place, nodes in zip(parts, self._value_nodes(history, list(parts), values, pointers), strict=True):
            parts[place] += nodes
        attention = self._run([trial]).attention if parts and self.network.READS_BACKWARDS else None
        weights = [None] * len(parts) if attention is None or not attention.any() else attention.tolist()[::-1]
        tree = [
            node(
                "visit",
                input=pointers[history.visit_columns[n]],
                name=f"{n + 1}" if history.visits[n].time is None else str(history.visits[n].time),
                attention=weight,
                parts=codes,
            )
            for (n, codes), weight in zip(parts.items(), weights, strict=True)
        ]
        return [tree] * len(trial.labels)

    def _value_nodes(
        self, history: History, places: list[int], values: Floats, pointers: list[str]
    ) -> Iterator[list[Node]]:
        """Each kept visit's attributes, and its date where that gives a gap before or after it."""
        gaps = gaps_of(np.append(values[:, -1], np.nan), np.zeros(1, dtype=np.int64)).tolist()
        for place, row, (before, after) in zip(places, values.tolist(), pairwise(gaps), strict=True):
            columns = history.value_columns[place]
            nodes = [
                node("attribute", input=pointers[column], id=attribute.name, name=attribute.shown(value))
                for attribute, value, column in zip(self.encoder.attributes.named, row, columns, strict=False)
                if not math.isnan(value)
            ]
            if not (math.isnan(before) and math.isnan(after)):
                name = (
                    "The date from which the next gap counts"
                    if math.isnan(before)
                    else f"{round(before):,} day{'s' * (round(before) != 1)} after the previous visit"
                )
                nodes.append(node("gap", input=pointers[columns[-1]], name=name))
            yield nodes

    def described(self) -> dict[str, Any]:
        return {"attributes": self.encoder.attributes.described()}

    def label(self, reading: Reading[History], row: int) -> tuple[str, str | None]:
        return self.encoder.labels[row], self.label_names[row]

    def attended(self, trial: Trial[History]) -> Attended | None:
        """For GRAM, the ancestors of the code with the largest effect. The rest share a removed one's weight."""
        history = trial.reading.content
        if not history.codes or not history.codes[0].ancestors:
            return super().attended(trial)
        place = int(np.abs(self.effects(trial, history.code_columns.tolist())).argmax())
        code = history.codes[place]
        ancestors = {id_: weight for id_, weight in code.ancestors.items() if id_ in self.encoder.nodes}
        attention = np.array(list(ancestors.values()))
        embeddings = self.network.nodes.weight[self.encoder.nodes.rows(ancestors)]

        def without(mask: Bools) -> Trial[History]:
            weights = mask * np.maximum(attention, 1e-30)
            changed = replace(code, vector=embeddings.new_tensor(weights / weights.sum()) @ embeddings)
            codes = [changed if n == place else other for n, other in enumerate(history.codes)]
            return replace(trial, reading=replace(trial.reading, content=replace(history, codes=codes)))

        return Attended("ancestor", attention, lambda masks: np.concatenate(self.score([*map(without, masks)]))[:, 0])

    def example(self) -> dict[str, Any]:
        """Four of the commonest codes, and the three common ones that raise some score the most, all of one system."""
        by_system = defaultdict(list)
        for code in sorted(self.common_codes, key=lambda code: not self.codebook.is_diagnosis(code)):
            by_system[self.codebook.split_prefix(code)[0]].append(code)
        common = next(iter(by_system.values()), [])
        readings = [self.read(DiagnosisRequest(history=[Visit(codes=[code])])) for code in common]
        scores = self.score([Trial(r, keep_mask(r.inputs, ()), r.labels) for r in readings])
        lifts = np.array([(own - self.base_rates).max() for own in scores])
        codes = list(dict.fromkeys([*(common[n] for n in np.argsort(-lifts)[:3]), *common]))[:7]
        visits = {"2024-01-15": codes[2::3], "2024-04-02": codes[1::3], "2024-09-20": codes[::3]}
        typical = {a.name: a.typical() for a in self.encoder.attributes.named if a.typical() is not None}
        attributes = {"attributes": typical} if typical else {}
        return {
            "history": [{"time": time, "codes": own, **attributes} for time, own in visits.items() if own or not codes]
        }

    def directory(self) -> dict[str, str]:
        icd = self.codebook.catalogue.table
        listed = icd[
            icd["id"].str.replace(":.*", "", regex=True).isin(self.codebook.systems) & ~icd["id"].str.contains("-")
        ]
        own = [
            id_
            for id_ in self.encoder.nodes
            if id_ not in self.codebook.catalogue and getattr(self.meaning(id_, None), "id", None) == id_
        ]
        return dict(zip(listed["id"].tolist(), listed["name"].tolist(), strict=True)) | {
            id_: self.codebook.name(id_) or id_ for id_ in own
        }

    def learnt_tables(self) -> dict[str, pd.DataFrame]:
        """Every code and group that has an embedding of its own, as the network reads it."""
        codes = list(filter(None, map(self.code, self.encoder.nodes)))
        embeddings = [(code.id, code.name, code.vector.cpu().numpy()) for code in codes]
        weights = [
            (code.id, id_, self.codebook.name(id_) or id_, weight)
            for code in codes
            for id_, weight in code.ancestors.items()
        ]
        tables = {
            "code_embeddings": pd.DataFrame(embeddings, columns=["code", "name", "embedding"]),
            "ancestor_weights": pd.DataFrame(weights, columns=["code", "ancestor", "name", "attention"]),
        }
        return {name: table for name, table in tables.items() if len(table)}


def passes(trials: Sequence[Trial[History]]) -> list[list[tuple[int, Ints]]]:
    """The masks that keep a visit, as (trial, masks), in groups of similar length and bounded size."""
    groups: list[list[tuple[int, Ints]]] = []
    n_masks = shortest = 0
    for n in sorted(range(len(trials)), key=lambda n: len(trials[n].reading.content.visits)):
        history = trials[n].reading.content
        live, length = np.flatnonzero(history.kept_visits(trials[n].keep).any(1)), len(history.visits)
        step = max(1, VISITS_A_PASS // max(1, length, len(history.codes) // 32))
        for masks in (live[start : start + step] for start in range(0, len(live), step)):
            if not groups or n_masks + len(masks) > step or length > 2 * shortest:
                groups.append([])
                n_masks, shortest = 0, length
            groups[-1].append((n, masks))
            n_masks += len(masks)
    return groups
