"""What a model knows of codes: how to read one, and its label, name and ancestors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import pandas as pd

from heedful.bundle import Contents
from heedful.features.icd import ICD_SYSTEMS, IcdCatalogue, category_of
from heedful.features.systems import DRUG_SYSTEMS, input_ancestors
from heedful.graph.ontology import IcdOntology, Ontology, OwnOntology
from heedful.tasks.diagnoses.columns import CONCEPTS
from heedful.tasks.diagnoses.spelling import Spelling, SystemSettings

LabelKind = Literal["ccs", "category", "code", "drugs", "outcomes", "readmission", "onset", "mortality", "long_stay"]
NO_ICD = pd.DataFrame(columns=["id", "name", "parent", "group"], dtype=str)
WELL_FORMED = re.compile(r"\w+:(?=.*\d)[A-Z0-9.-]{1,13}")


class Codebook(Spelling):
    """A bundle carries its own copy of the ICD table, so that newer tables never change its scores."""

    def __init__(self, systems: Sequence[str], catalogue: IcdCatalogue, settings: SystemSettings) -> None:
        super().__init__(settings, systems)
        self.has_icd = any(system in ICD_SYSTEMS for system in systems)
        self.catalogue = catalogue if self.has_icd else IcdCatalogue(NO_ICD)
        self.own: OwnOntology | None = None
        self.concepts: OwnOntology | None = None  # a format's own names and graph

    @classmethod
    def load(cls, contents: Contents, settings: SystemSettings) -> Codebook:
        codebook, tables = (
            cls(contents.facts["systems"], IcdCatalogue(contents.encoders.tables["icd"]), settings),
            contents.encoders.tables,
        )
        codebook.own, codebook.concepts = (
            OwnOntology(tables[name]) if name in tables else None for name in ("ontology", CONCEPTS)
        )
        return codebook

    def save(self, contents: Contents) -> None:
        contents.facts["systems"] = self.systems
        contents.encoders.tables["icd"] = self.catalogue.table
        graphs = {"ontology": self.own, CONCEPTS: self.concepts}
        contents.encoders.tables |= {name: graph.table for name, graph in graphs.items() if graph}

    @cached_property
    def ontology(self) -> Ontology:
        return self.own or IcdOntology(self.catalogue)

    def readings(self, text: str, system: str | None) -> dict[str, str]:
        """The code's id in each system that it might be of."""
        carried, text = self.split_prefix(text.strip())
        named = carried or (self.prefix(system) if system else None)
        systems = [named] if named else dict.fromkeys([*self.systems, *ICD_SYSTEMS])
        return {system: code for system in systems if (code := self.read_code(text, system, self.catalogue))}

    def is_diagnosis(self, code: str) -> bool:
        return ":" not in code or code.partition(":")[0] not in self.inputs

    def label(self, code: str, kind: LabelKind) -> str | None:
        """None for a code that is only an input."""
        if kind == "drugs":
            return code if code.partition(":")[0] in DRUG_SYSTEMS else None
        if kind == "ccs":
            return self.catalogue.group(code) or category_of(code)
        return {"category": category_of(code), "code": code}.get(kind) if self.is_diagnosis(code) else None

    def prefixes(self, code: str) -> list[str]:
        return input_ancestors(code) if code.partition(":")[0] in self.known else []

    def lineage(self, code: str) -> list[str]:
        """The code and its ancestors, from the first source that has any."""
        lineages = (graph.lineage(code) for graph in (self.ontology, self.concepts) if graph)
        return next((lineage for lineage in lineages if len(lineage) > 1), [code, *self.prefixes(code)])

    def rolled_up(self, code: str) -> list[str]:
        above = (category_of(code), self.catalogue.group(code), *self.prefixes(code)[-2:])
        return list(dict.fromkeys(filter(None, (code, *above))))

    def is_listed(self, code: str) -> bool:
        """In a vocabulary, and so not text that someone typed about one patient."""
        ancestors = self.lineage(code)[1:]
        is_placed = ancestors != self.prefixes(code) or WELL_FORMED.fullmatch(code)  # any text has prefixes
        return bool(self.name(code) or (ancestors and is_placed))

    def name(self, node: str) -> str | None:
        sources = (self.own, self.catalogue, self.concepts)
        return next(filter(None, (source.name(node) for source in sources if source)), None)
