"""FHIR R4 resources as flat rows, from NDJSON files and from bundles."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import DRUG_SYSTEMS, INPUT_SYSTEMS, input_prefix
from heedful.tables.files import opened_text, plain_name, read_text
from heedful.tables.limits import bounded_lines
from heedful.tasks.diagnoses.measurements.units import conversion, is_same

Resource = dict[str, Any]
Row = tuple[str, tuple[Any, ...]]  # a table of COLUMNS, and its cells
DRUGS = ("MedicationRequest", "MedicationAdministration", "MedicationDispense", "MedicationStatement")
NOT_SO = {
    "entered-in-error",
    "cancelled",
    "draft",
    "planned",
    "not-done",
    "not-taken",
    "declined",
    "intended",
    "refuted",
}
DOUBTED = {"unconfirmed", "provisional", "differential"}
# When each kind was known, the best first.
TIMES = ("recordedDate", "authoredOn", "whenHandedOver", "dateAsserted", "performed", "effective", "onset")
COLUMNS = {
    "patients": ["patient_id", "sex", "born", "died"],
    "encounters": ["id", "patient_id", "part_of", "kind", "admitted", "discharged", "is_in_hospital", "ending"],
    "events": ["patient_id", "encounter", "date", "system", "code", "name", "is_diagnosis", "medication"],
    "medications": ["medication", "system", "code", "name"],
    "observations": ["patient_id", "effective", "issued", "name", "value", "unit"],
}


class Resources:
    """Of two versions of one resource, that which was updated last counts."""

    def __init__(self, path: Path, wants_inputs: bool, wants_observations: bool) -> None:
        self.readers = {"Patient": self.patient, "Encounter": self.encounter, "Condition": self.event}
        if wants_inputs:
            self.readers |= dict.fromkeys(("Procedure", *DRUGS), self.event) | {"Medication": self.medication}
        self.readers |= {"Observation": self.observation} if wants_observations else {}
        self.versions: dict[tuple[str, object], tuple[str, list[Row]]] = {}
        self.left_out, self.ids = Counter[str](), dict[str, str]()
        for where, text in texts_at(path):
            try:
                self.ids = {}
                self.read(orjson.loads(text))
            except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                raise UserError(f"{where} is not a FHIR R4 resource in JSON. Is the file cut short?") from None

    def frames(self) -> dict[str, pd.DataFrame]:
        rows = defaultdict(list)
        for _, found in self.versions.values():
            for table, row in found:
                rows[table].append(["" if cell is None else str(cell) for cell in row])
        return {table: pd.DataFrame(rows[table], columns=columns, dtype=str) for table, columns in COLUMNS.items()}

    def read(self, resource: Resource, url: str | None = None) -> None:
        if (kind := resource.get("resourceType")) == "Bundle":
            entries = [
                (entry["resource"], entry.get("fullUrl")) for entry in resource.get("entry", ()) if "resource" in entry
            ]
            self.ids |= {url: own["id"] for own, url in entries if url and "id" in own}
            for entry in entries:
                self.read(*entry)
        elif kind in self.readers:
            resource["id"] = resource.get("id") or self.id_in({"reference": url})
            key, updated = (kind, resource["id"] or object()), resource.get("meta", {}).get("lastUpdated", "")
            earlier = self.versions[key][0] if key in self.versions else ""
            if not earlier or (updated and pd.Timestamp(updated) >= pd.Timestamp(earlier)):
                self.versions[key] = updated, list(self.readers[kind](resource)) if self.is_so(resource) else []

    def is_so(self, resource: Resource) -> bool:
        states = {resource.get("status"), *(own.get("code") for own in codings(resource.get("verificationStatus")))}
        if states & NOT_SO or resource.get("doNotPerform"):
            self.left_out["resources that were refuted, cancelled, only planned or entered in error"] += 1
        elif states & DOUBTED:
            self.left_out["conditions that are only suspected"] += 1
        else:
            return True
        return False

    def id_in(self, reference: Resource | None) -> str:
        """Of `Patient/7`, of a URL that ends so, with or without a version, or of a bundle's `urn:uuid:7`."""
        text = (reference or {}).get("reference") or ""
        return self.ids.get(text) or re.sub(r"/_history/.*", "", text).rpartition("/")[2].removeprefix("urn:uuid:")

    def subject_of(self, resource: Resource) -> str:
        """Empty for a group, a device or a place."""
        text = resource.get("subject", {}).get("reference", "")
        return "" if re.search(r"(^|/)(Group|Device|Location)/", text) else self.id_in(resource.get("subject"))

    def patient(self, resource: Resource) -> Iterator[Row]:
        yield "patients", (resource["id"], *map(resource.get, ("gender", "birthDate", "deceasedDateTime")))

    def encounter(self, resource: Resource) -> Iterator[Row]:
        period, stay = resource.get("period", {}), resource.get("hospitalization")
        ending = next((own.get("code") for own in codings((stay or {}).get("dischargeDisposition"))), "")
        people = resource["id"], self.subject_of(resource), self.id_in(resource.get("partOf"))
        yield (
            "encounters",
            (
                *people,
                resource.get("class", {}).get("code"),
                period.get("start"),
                period.get("end"),
                bool(stay),
                ending,
            ),
        )

    def event(self, resource: Resource) -> Iterator[Row]:
        kind, encounter = resource["resourceType"], self.id_in(resource.get("encounter") or resource.get("context"))
        concept, medication = (
            resource.get("code") or resource.get("medicationCodeableConcept"),
            self.id_in(resource.get("medicationReference")),
        )
        for own in resource.get("contained", ()):
            if medication == f"#{own.get('id')}":
                concept, medication = own.get("code"), ""
        date = next(filter(None, (time_in(resource, name) for name in TIMES)), "")
        yield (
            "events",
            (self.subject_of(resource), encounter, date, *code_in(concept, kind), kind == "Condition", medication),
        )

    def medication(self, resource: Resource) -> Iterator[Row]:
        yield "medications", (resource["id"], *code_in(resource.get("code"), "Medication"))

    def observation(self, resource: Resource) -> Iterator[Row]:
        for part in (resource, *resource.get("component", ())):
            name = name_of(part.get("code"))
            if result := result_in(part, name):
                times = time_in(resource, "effective"), resource.get("issued")
                yield "observations", (self.subject_of(resource), *times, name, *result)


def texts_at(path: Path) -> Iterator[tuple[str, str]]:
    """Each line of an NDJSON file, and each JSON file whole, with where it is."""
    files = sorted(file for file in path.rglob("[!.]*") if file.is_file()) if path.is_dir() else [path]
    for file in files:
        if (suffix := plain_name(file).suffix) == ".json":
            yield str(file), read_text(file)
        elif suffix in (".ndjson", ".jsonl"):
            with opened_text(file) as text:
                lines = enumerate(bounded_lines(text, str(file)), 1)
                yield from ((f"{file}, line {number}", line) for number, line in lines if line.strip())


def codings(concept: Resource | None) -> list[Resource]:
    return [coding for coding in (concept or {}).get("coding", ()) if coding.get("code")]


def time_in(resource: Resource, name: str) -> str:
    """Of a field with several types. A period counts at its end."""
    period = resource.get(f"{name}Period", {})
    found = (
        *(resource.get(name + type_) for type_ in ("", "DateTime", "Instant")),
        period.get("end"),
        period.get("start"),
    )
    return next(filter(None, found), "")


def code_in(concept: Resource | None, kind: str) -> tuple[str, str, str]:
    """The system, code and name of the coding that Heedful knows best."""
    found = [
        (input_prefix(own.get("system", "")), str(own["code"]), own.get("display", "")) for own in codings(concept)
    ]
    if kind == "Condition":
        preferred, otherwise = [*ICD_SYSTEMS, "SNOMED"], None
    elif kind == "Procedure":
        found = [(input_prefix(own + "PROC" * (own in ICD_SYSTEMS)), code, name) for own, code, name in found]
        preferred, otherwise = [system for system in INPUT_SYSTEMS if system not in DRUG_SYSTEMS], "PROCEDURE"
    else:
        preferred, otherwise = ["RXNORM", *DRUG_SYSTEMS], "DRUG"
    best = next((own for system in preferred for own in found if own[0] == system), None)
    return best or next(((otherwise or system, code, name) for system, code, name in found), ("", "", ""))


def name_of(concept: Resource | None) -> str:
    """LOINC's names are unique. Another system's need their code beside them."""
    found = sorted(codings(concept), key=lambda own: own.get("system") != "http://loinc.org")
    words = next((own.get("display") for own in found[:1]), None) or (concept or {}).get("text", "")
    if not found or (words and found[0].get("system") == "http://loinc.org"):
        return words
    return f"{words} ({found[0]['code']})" if words else str(found[0]["code"])


def result_in(part: Resource, name: str) -> tuple[Any, str] | None:
    """The value and its unit, which is as people write it where that is known to be the coded one."""
    if "value" in (quantity := part.get("valueQuantity", {})):
        written, coded = quantity.get("unit", ""), quantity.get("code", "")
        unit = written if written and is_same(conversion(name, written, coded)) else coded
        return f"{quantity.get('comparator', '')}{quantity['value']}", unit
    if concept := part.get("valueCodeableConcept"):
        return next((own.get("display") or own["code"] for own in codings(concept)), concept.get("text")), ""
    return next(((part[key], "") for key in ("valueInteger", "valueBoolean", "valueString") if key in part), None)
