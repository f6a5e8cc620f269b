"""Converting a result from one unit to another."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from heedful.features.text import fold

PREFIXES = {"k": 1e3, "": 1.0, "d": 1e-1, "c": 1e-2, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
BASES = {"g": "mass", "mol": "amount", "eq": "charge", "l": "volume", "m": "length", "u": "activity", "iu": "activity"}
OTHERS: dict[str, dict[str, float]] = {
    "mass": {"lb lbs lbav pound pounds": 453.59237, "oz ozav": 28.349523},
    "volume": {"mm3 cumm cmm": 1e-6, "cc": 1e-3},
    "length": {"in ini inch inches": 0.0254, "ft fti": 0.3048},
    "pressure": {"mmhg torr": 1, "kpa": 7.500617},
    "time": {"s sec seconds": 1, "min minute minutes": 60, "h hr hour": 3600, "d day": 86_400},
    "count": {"1 # cells beats breaths insp": 1, "k thou thousand": 1e3, "mil million": 1e6},
    "activity": {"unit units": 1},
    "share": {"% percent": 0.01},
}
TERMS = {prefix + base: (dimension, size) for base, dimension in BASES.items() for prefix, size in PREFIXES.items()} | {
    term: (dimension, size)
    for dimension, sizes in OTHERS.items()
    for terms, size in sizes.items()
    for term in terms.split()
}
TEMPERATURES = {r"(deg(rees)?)?(c|cel|celsius)": (1.0, 0.0), r"(deg(rees)?)?(f|fahrenheit)": (5 / 9, -160 / 9)}
# Grams and equivalents in a mole. Without them, mg/dL, mmol/L and mEq/L cannot be converted into each other.
ANALYTES = {
    "glucose": (180.16, None),
    "creatinine": (113.12, None),
    "bilirubin": (584.66, None),
    "cholesterol|ldl|hdl": (386.65, None),
    "triglycerides?": (885.7, None),
    "lactate|lactic acid": (90.08, 1),
    "bun|urea nitrogen": (28.01, None),
    "uric acid|urate": (168.11, None),
    "calcium": (40.08, 2),
    "magnesium": (24.305, 2),
    "phosphate|phosphorus": (30.97, None),
    "sodium|na": (22.99, 1),
    "potassium|k": (39.1, 1),
    "chloride|cl": (35.45, 1),
    "bicarbonate|hco3|co2|anion gap|base excess": (None, 1),
}


class Conversion(NamedTuple):
    factor: float = 1
    offset: float = 0


def unit_key(unit: str) -> str:
    """`mm[Hg]` and `mm Hg` are one unit, and so are `mcg` and `\u00b5g`."""
    key = re.sub(r"\{.*?\}|[\s\[\]_]|\.$", "", fold(unit.replace("\u00ba", "\u00b0")))
    key = re.sub(r"\u03bc|\bmc(?=[gl]|mol)", "u", key).replace("\u00b0", "deg")
    return {"bpm": "/min"}.get(key, key)


@lru_cache(10_000)
def conversion(name: str, given: str, wanted: str) -> Conversion | None:
    """None where it is not known. A missing unit is taken to be the other."""
    given, wanted = unit_key(given), unit_key(wanted)
    if given == wanted or not (given and wanted):
        return Conversion()
    ours, theirs = size_of(given, name), size_of(wanted, name)
    if not (ours and theirs and ours[0] == theirs[0]):
        return None
    return Conversion(ours[1] / theirs[1], (ours[2] - theirs[2]) / theirs[1])


def is_same(found: Conversion | None) -> bool:
    return found is not None and math.isclose(found.factor, 1) and not found.offset


def size_of(key: str, name: str) -> tuple[tuple[str, ...], float, float] | None:
    """A unit's dimensions, and its factor and offset to their base units."""
    for pattern, (factor, offset) in TEMPERATURES.items():
        if re.fullmatch(pattern, key):
            return ("temperature",), factor, offset
    dimensions, size = [], 1.0
    for place, text in enumerate(key.split("/")):
        power = re.fullmatch(r"[x*\u00d7]?10[*^e(]?(\d\d?)\)?", text)
        if not (term := ("count", 10.0 ** int(power[1])) if power else TERMS.get(text or "1")):
            return None
        dimensions.append(term[0])
        size *= term[1] ** (-1 if place else 1)
    analytes = [
        facts for words, facts in ANALYTES.items() if re.search(rf"\b({words})\b", fold(name).replace("_", " "))
    ]
    grams, equivalents = analytes[0] if len(analytes) == 1 and dimensions[1:] == ["volume"] else (None, None)
    if in_a_mole := {"mass": grams, "charge": equivalents}.get(dimensions[0]):
        return ("amount", "volume"), size / in_a_mole, 0
    return tuple(dimensions), size, 0
