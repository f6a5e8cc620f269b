"""What a model knows of codes: how to read one, and its label, name and ancestors."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property
from typing import Literal, Protocol

import pandas as pd

from heedful.bundle import Contents
from heedful.features.formats.clinical import CONCEPTS
from heedful.features.icd import ICD_SYSTEMS, IcdCatalogue, category_of, system_prefix
from heedful.features.systems import INPUT_SYSTEMS, input_ancestors, input_id, input_prefix
from heedful.graph.ontology import IcdOntology, Ontology, OwnOntology

LabelKind = Literal["ccs", "category", "code", "outcomes", "readmission", "onset"]
NO_SYSTEM = ""
NO_ICD = pd.DataFrame(columns=["id", "name", "parent", "group"], dtype=str)


class SystemSettings(Protocol):
    @property
    def procedures_and_drugs(self) -> bool: ...

    @property
    def input_systems(self) -> tuple[str, ...]: ...


class Spelling:
    """How systems are named and their codes written, and which systems are only inputs."""

    def __init__(self, settings: SystemSettings) -> None:
        self.known = set(INPUT_SYSTEMS) if settings.procedures_and_drugs else set()
        self.prefix = input_prefix if settings.procedures_and_drugs else system_prefix
        self.inputs = self.known | set(map(self.prefix, settings.input_systems))

    def read_code(self, text: str, system: str, catalogue: IcdCatalogue) -> str | None:
        """The id of a code of a given system, or None if an ICD system has no such code."""
        if system in ICD_SYSTEMS:
            return catalogue.read(text, ICD_SYSTEMS[system])
        if system in self.known:
            return input_id(system, text)
        return f"{system}:{text}" if system else text

    def split_prefix(self, text: str, systems: Container[str] = ()) -> tuple[str | None, str]:
        """A code may carry its system, as ids do: `ICD9:428.0`."""
        head, colon, rest = text.partition(":")
        if colon and head[:1].isalpha():
            prefix = self.prefix(head)
            if prefix in ICD_SYSTEMS or prefix in self.inputs or prefix in systems:
                return prefix, rest.strip()
        return None, text


class Codebook(Spelling):
    """A bundle carries its own copy of the ICD table, so that newer tables never change its scores."""

    def __init__(self, systems: Sequence[str], catalogue: IcdCatalogue, settings: SystemSettings) -> None:
        super().__init__(settings)
        self.systems = list(systems)
        self.has_icd = any(system in ICD_SYSTEMS for system in systems)
        self.catalogue = catalogue if self.has_icd else IcdCatalogue(NO_ICD)
        self.own: OwnOntology | None = None
        self.concepts: OwnOntology | None = None  # a format's own names and graph

    @classmethod
    def load(cls, contents: Contents, settings: SystemSettings) -> Codebook:
        codebook, tables = (
            cls(contents.facts["systems"], IcdCatalogue(contents.tables["icd"]), settings),
            contents.tables,
        )
        codebook.own, codebook.concepts = (
            OwnOntology(tables[name]) if name in tables else None for name in ("ontology", CONCEPTS)
        )
        return codebook

    def save(self, contents: Contents) -> None:
        contents.facts["systems"] = self.systems
        contents.tables["icd"] = self.catalogue.table
        graphs = {"ontology": self.own, CONCEPTS: self.concepts}
        contents.tables |= {name: graph.table for name, graph in graphs.items() if graph}

    @cached_property
    def ontology(self) -> Ontology:
        return self.own or IcdOntology(self.catalogue)

    def readings(self, text: str, system: str | None) -> dict[str, str]:
        """The code's id in each system that it might be of."""
        carried, text = self.split_prefix(text.strip(), self.systems)
        named = carried or (self.prefix(system) if system else None)
        systems = [named] if named else dict.fromkeys([*self.systems, *ICD_SYSTEMS])
        return {system: code for system in systems if (code := self.read_code(text, system, self.catalogue))}

    def is_diagnosis(self, code: str) -> bool:
        return ":" not in code or code.partition(":")[0] not in self.inputs

    def label(self, code: str, kind: LabelKind) -> str | None:
        """None for a code that is only an input."""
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

    def name(self, node: str) -> str | None:
        sources = (self.own, self.catalogue, self.concepts)
        return next(filter(None, (source.name(node) for source in sources if source)), None)
