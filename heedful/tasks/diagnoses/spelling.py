"""How code systems are named and their codes written, and which systems are only inputs."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal, Protocol

from heedful.features.icd import ICD10, ICD_SYSTEMS, MARKS, IcdCatalogue, unmarked
from heedful.features.systems import INPUT_SYSTEMS, input_id, input_prefix, system_prefix

CodeLetters = Literal["certainty", "subcode", "none"]
NO_SYSTEM, OWN = "", "own"
# German outpatient codes end in G (confirmed), Z (past), V (suspected) or A (ruled out), and R, L or B for the side.
LETTERED = re.compile(rf"([A-Z]\d\d(?:\.?\d{{1,2}})?)(?:{MARKS}|[.-])*([GVAZ] ?[RLB]?|[RLB] ?[GVAZ]?|[C-W])")
DOUBTS = {"A": "ruled out", "V": "only suspected"}
INJURIES = tuple("STVWXY")  # where ICD-10-CM's A means a first encounter


class SystemSettings(Protocol):
    @property
    def procedures_and_drugs(self) -> bool: ...

    @property
    def input_systems(self) -> tuple[str, ...]: ...

    @property
    def system_names(self) -> dict[str, str]: ...

    @property
    def code_letters(self) -> CodeLetters | None: ...


def split_letters(text: str) -> tuple[str, str]:
    """An ICD-10 code, and any letters that a national system joined to it."""
    parts = LETTERED.fullmatch(unmarked(text))
    return (parts[1], parts[2]) if parts else (text, "")


class Spelling:
    def __init__(self, settings: SystemSettings, systems: Collection[str] = ()) -> None:
        """`systems` are a trained model's, whose names keep the meaning that they had."""
        self.systems, self.names, self.letters = list(systems), settings.system_names, settings.code_letters
        self.known = set(INPUT_SYSTEMS) if settings.procedures_and_drugs else set()
        self.standard_prefix = input_prefix if settings.procedures_and_drugs else system_prefix
        self.inputs = self.known | set(map(self.prefix, settings.input_systems))

    def prefix(self, name: str) -> str:
        key = name.strip().upper()
        if key in self.names:
            return key if self.names[key].lower() == OWN else self.standard_prefix(self.names[key])
        return key if key in self.systems else self.standard_prefix(name)

    def read_code(self, text: str, system: str, catalogue: IcdCatalogue) -> str | None:
        """The id of a code of a given system, or None if an ICD system has no such diagnosis."""
        if system == ICD10.prefix:
            code, letters = self.split_certainty(text, catalogue)
            return None if DOUBTS.keys() & set(letters) else catalogue.read(code, ICD10)
        if system in ICD_SYSTEMS:
            return catalogue.read(text, ICD_SYSTEMS[system])
        if system in self.known:
            return input_id(system, text)
        return f"{system}:{text}" if system else text

    def split_certainty(self, text: str, catalogue: IcdCatalogue) -> tuple[str, str]:
        code, letters = split_letters(text)
        may_be_american = letters and (catalogue.lists(text, ICD10) or (letters == "A" and code.startswith(INJURIES)))
        is_subcode = self.letters == "subcode" or (may_be_american and self.letters != "certainty")
        return (text, "") if is_subcode else (code, letters)

    def doubt(self, text: str, catalogue: IcdCatalogue) -> str | None:
        """Why an ICD-10 code is not a diagnosis that the patient has."""
        return next((DOUBTS[letter] for letter in self.split_certainty(text, catalogue)[1] if letter in DOUBTS), None)

    def split_prefix(self, text: str) -> tuple[str | None, str]:
        """A code may carry its system, as ids do: `ICD9:428.0`."""
        head, colon, rest = text.partition(":")
        if not colon:
            return None, text
        for system in filter(None, self.systems):  # whose own name may hold a colon
            if text.upper().startswith(f"{system}:"):
                return system, text[len(system) + 1 :].strip()
        prefix = self.prefix(head) if head[:1].isalpha() else None
        is_system = prefix in ICD_SYSTEMS or prefix in self.inputs or prefix in self.systems
        return (prefix, rest.strip()) if is_system else (None, text)
