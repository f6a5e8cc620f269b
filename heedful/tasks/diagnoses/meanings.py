"""What the codes and labels in a request mean to one model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from heedful.explain.inputs import Inputs, Pointers
from heedful.features.caching import text_cache
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import is_well_spelt
from heedful.ragged import Ints, objects
from heedful.tasks.diagnoses.encoder import Encoder

CACHED_CODES = 20_000
AMBIGUOUS = "This code is valid in more than one system. Give the visit's `system`."
AMBIGUOUS_LABEL = -2


class Meaning(NamedTuple):
    code: str | None  # its id, if the model can use it
    reason: str = ""  # and otherwise why not


class Meanings:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.codebook = encoder, encoder.codebook
        self.label_names = objects(self.codebook.name(label) or label for label in encoder.labels)
        self.folded_labels = {label.casefold(): row for row, label in enumerate(encoder.labels)}
        self.of_code = text_cache(self._of_code, CACHED_CODES)
        self.label_row = text_cache(self._label_row, CACHED_CODES)

    def _of_code(self, text: str, system: str | None) -> Meaning:
        readings = self.codebook.readings(text, system)
        if not (system or self.codebook.split_prefix(text.strip())[0]):
            # Any text that begins with two digits has a procedure's prefix, and is still no procedure.
            readings = {
                name: code for name, code in readings.items() if is_well_spelt(code) or code in self.encoder.nodes
            }
        valid = [name for name, code in readings.items() if name in ICD_SYSTEMS or self.encoder.lineage(code)]
        likely = [name for name in valid if name in self.codebook.systems] or valid
        # Most four-digit diagnoses are spelt like a procedure too. Only one that training saw makes that unclear.
        likely = [
            name for name in likely if name not in self.codebook.inputs or readings[name] in self.encoder.nodes
        ] or likely
        if all(name in ICD_SYSTEMS for name in likely):
            likely = [name for name in likely if readings[name] in self.codebook.catalogue] or likely
        if len(likely) > 1:
            return Meaning(None, AMBIGUOUS)
        if likely and self.encoder.lineage(readings[likely[0]]):
            return Meaning(readings[likely[0]])
        carried, code = self.codebook.split_prefix(text.strip())
        named = carried or (system and self.codebook.prefix(system))
        if self.codebook.has_icd and (doubt := self.codebook.doubt(code, self.codebook.catalogue)):
            return Meaning(None, f"marked as {doubt}")
        if named and named not in self.codebook.systems and not (named in ICD_SYSTEMS and self.codebook.has_icd):
            return Meaning(None, "of a code system that this model was not trained on")
        if any(name not in self.codebook.inputs or name == named for name in readings):
            return Meaning(None, "not seen in training")
        return Meaning(None, f"not a known {ICD_SYSTEMS[named].title if named else 'ICD-9 or ICD-10'} code")

    def _label_row(self, text: str) -> int:
        """A label's own, or that of a code in any spelling that a history takes."""
        if (row := self.encoder.labels.row(text)) >= 0:
            return row
        codes = self.codebook.readings(text, None).values()
        listed = [code for code in codes if code in self.codebook.catalogue] or codes
        rows = set(self.encoder.labels.known_rows(map(self.encoder.label_of, listed)))
        if len(rows) > 1:
            return AMBIGUOUS_LABEL
        return rows.pop() if rows else self.folded_labels.get(text.strip().casefold(), -1)

    def label_rows(self, inputs: Inputs, texts: list[str], pointers: Pointers) -> Ints:
        rows = np.fromiter(map(self.label_row, texts), np.int64)
        inputs.refuse(
            pointers, rows == AMBIGUOUS_LABEL, "This code is valid in more than one system. Write it like ICD9:E030."
        )
        return rows.clip(-1)
