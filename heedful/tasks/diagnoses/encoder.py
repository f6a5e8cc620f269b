"""From codes to the rows of a network's tables. Its vocabularies come from the training part alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from heedful.bundle import Contents
from heedful.features.privacy import enough_patients
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.tables.mapped import blocks, stacked
from heedful.tasks.diagnoses.attributes import Attributes
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import Examples
from heedful.tasks.diagnoses.histories import Histories
from heedful.tasks.diagnoses.measurements.measures import Measures
from heedful.tasks.diagnoses.measurements.summaries import ExampleSeries, Series, Summaries
from heedful.tasks.diagnoses.settings import DiagnosisSettings


def storable_codes(codebook: Codebook, cohort: Cohort, visits: Ints, counts: Ints) -> Ints:
    """Those of these visits that a vocabulary lists, or that several patients have, as `counts` says."""
    n_patients = sum(len(sorted_set(cohort.patients[own])) for own in cohort.blocks(visits))
    least = enough_patients(n_patients)
    rows = [row for row in np.flatnonzero(counts) if counts[row] >= least or codebook.is_listed(cohort.codes[row])]
    return np.array(rows, dtype=np.int64)


@dataclass(frozen=True)
class Encoder:
    settings: DiagnosisSettings
    codebook: Codebook
    nodes: Vocabulary
    labels: Vocabulary
    attributes: Attributes
    measures: Measures

    @classmethod
    def fit(
        cls,
        settings: DiagnosisSettings,
        codebook: Codebook,
        cohort: Cohort,
        training: Ints,
        seen: Ints,
        outcomes: list[str],
        attributes: Attributes,
        measures: Measures,
    ) -> Encoder:
        """From the `training` visits, and those of their codes that may be stored."""
        codes = cohort.codes
        lineages = [settings.lineage(codebook, codes[row]) for row in seen]
        nodes = Vocabulary.of(node for lineage in lineages for node in lineage)
        members = Ragged.from_lists(map(nodes.known_rows, lineages)).matrix(len(nodes))
        parts = (cohort.visits.take(own).matrix(len(codes))[:, seen] for own in cohort.blocks(training))
        visit_counts = np.sum([((visits @ members) > 0).sum(0) for visits in parts], axis=0)
        common = {nodes[row] for row in np.flatnonzero(visit_counts >= settings.min_count)}
        # A rare code with no common ancestor keeps its own row, so that every training code is usable.
        alone = {lineage[0] for lineage in lineages if common.isdisjoint(lineage)}
        assert settings.labels is not None
        labels = outcomes or sorted(set(filter(None, (codebook.label(codes[row], settings.labels) for row in seen))))
        return cls(settings, codebook, Vocabulary.of(common | alone), Vocabulary(labels), attributes, measures)

    @classmethod
    def load(cls, contents: Contents, settings: DiagnosisSettings) -> Encoder:
        return cls(
            settings,
            Codebook.load(contents, settings),
            contents.encoders.vocabulary("nodes"),
            contents.encoders.vocabulary("labels"),
            Attributes.load(contents),
            Measures.load(contents),
        )

    def save(self, contents: Contents) -> None:
        self.codebook.save(contents)
        self.attributes.save(contents)
        self.measures.save(contents)
        contents.encoders.put_vocabulary("nodes", self.nodes)
        contents.encoders.put_vocabulary("labels", self.labels)

    def values_of(self, cohort: Cohort, visits: Ints | slice = slice(None)) -> Floats:
        """Visits x (attributes, and then the time, where it is a date)."""
        dates = np.where(cohort.times_are_dates, cohort.times[visits], np.nan)
        columns = {name: replace(column, values=column.values[visits]) for name, column in cohort.attributes.items()}
        return np.column_stack([self.attributes.values_of(columns, len(dates)), dates])

    def lineage(self, code: str) -> list[str]:
        """The code's nodes that have embeddings. Without any, the code cannot be used."""
        return [node for node in self.settings.lineage(self.codebook, code) if node in self.nodes]

    def lineages(self, codes: Iterable[str]) -> Ragged:
        return Ragged.from_lists(self.nodes.known_rows(self.lineage(code)) for code in codes)

    def label_of(self, code: str) -> str | None:
        assert self.settings.labels is not None
        return self.codebook.label(code, self.settings.labels)

    def unusable_codes(self, cohort: Cohort, visits: Ints) -> float:
        """Their share in these visits, where a visit with no code counts as one."""
        is_usable, n_usable, n_given = self.lineages(cohort.codes).lengths > 0, 0, 0
        for rows in cohort.blocks(visits):
            own = cohort.visits.take(rows)
            n_usable += is_usable[own.values].sum()
            n_given += np.maximum(1, own.lengths + cohort.invalid_codes[rows]).sum()
        return float(1 - n_usable / max(1, n_given))

    def histories(self, cohort: Cohort, examples: Examples) -> Histories:
        is_usable = self.lineages(cohort.codes).lengths > 0

        def of_some(rows: Ints) -> Histories:
            visits = cohort.visits.take(rows)
            own = Histories.counted(
                visits.where(is_usable[visits.values]).compact(), self.values_of(cohort, rows), self.settings
            )
            return replace(own, sources=rows[own.sources])

        whole = stacked(map(of_some, cohort.blocks()))
        parts = (whole.spans(examples.starts[own], examples.ends[own], self.settings) for own in blocks(len(examples)))
        return replace(whole, **stacked(parts))

    def series(self, cohort: Cohort, examples: Examples) -> ExampleSeries:
        return ExampleSeries(
            cohort.measurements, self.measures, examples.patients, examples.known_by, self.settings.values_window
        )

    def summaries(self, series: Series, histories: Histories) -> Summaries:
        """Of the same examples. A visit's date counts only where dates are inputs."""
        times, dated = (
            np.full(len(histories.ends), np.nan),
            (histories.ends > histories.starts) & bool(self.attributes.gap),
        )
        times[dated] = histories.values[histories.ends[dated] - 1, -1]
        return series.summaries(self.measures, times)
