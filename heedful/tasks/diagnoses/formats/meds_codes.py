"""What a MEDS event means. The standard leaves codes free, so these are the ones that its own tools write.

MEDS-Transforms writes `DIAGNOSIS//ICD//9//4280` for MIMIC. meds_etl writes `ICD9CM/428.0` and `Visit/IP`, for MIMIC
and for OMOP, and names each event's source in a `table` column.
"""

import re

from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import INPUT_SYSTEMS, input_id, input_prefix

BIRTH, DEATH, SEX, ADMISSION, DISCHARGE, VISIT = MARKERS = ("birth", "death", "sex", "admission", "discharge", "visit")
OTHER, NOT_GIVEN = "other", "not given"
SNOMED, SNOMED_EVENT, UNSORTED_SNOMED = "SNOMED", "SNOMED_EVENT", "unsorted"

DIAGNOSIS = r"(?:DIAGNOS[EI]S|CONDITIONS?|DX)"
HOSPITAL = r"(?:(?:HOSP(?:ITAL)?|INPATIENT)_)?"
PARTS = r"(?://?|$)(.*)"
UNKNOWN = r"UNK(?:NOWN)?|NULL|NAN?|NONE"
WITHHELD = (
    r"\bnot(?:\b(?! (?:stopped|removed))|given|done|admin)|^(?:delayed )?stopped|^removed$|\bin error\b"
    r"|\b(?:hold|(?:with)?held|refused|declined|missed|omitted|cancell?ed|discontinued)\b"
)
# Blood pressures, pulse, breathing, temperature, weight, height, body mass index and oxygen saturation.
VITAL_SIGNS = "271649006|271650006|75367002|364075005|86290005|386725007|27113001|50373000|60621009|431314004"
# From a pattern over the whole code, whose last group is the code's own part, to its system or marker.
READINGS = (
    (rf"(?:MEDS_BIRTH|SNOMED/(?:184099003|3950001)){PARTS}", BIRTH),
    (rf"(?:MEDS_DEATH|SNOMED/(?:419620001|419099009)){PARTS}", DEATH),
    (rf"(?:MIMIC_IV_)?GENDER{PARTS}", SEX),
    (rf"(?:{HOSPITAL}ADMISSION|MIMIC_IV_Admission|Visit/(?:ER)?IP|CMS Place of Service/21){PARTS}", ADMISSION),
    (rf"(?:{HOSPITAL}DISCHARGE|MIMIC_IV_Discharge_Location){PARTS}", DISCHARGE),
    (r"(?:Visit|CMS Place of Service)/(.+)", VISIT),
    (rf"SNOMED/({VITAL_SIGNS})", OTHER),
    (rf"{DIAGNOSIS}//ICD//(9|10)//(.+)", r"ICD\1"),
    (r"PROCEDURE//ICD//(9|10)//(.+)", r"ICD\1PROC"),
    (rf"{DIAGNOSIS}//SNOMED//?(.+)", SNOMED),
    (r"SNOMED//?(.+)", UNSORTED_SNOMED),
    (rf"(?:(?:{DIAGNOSIS}|PROCEDURE)//)?(ICD[\w-]+|CPT4?|HCPCS|RXNORM|NDC|ATC)//?(.+)", r"\1"),
    (r"(?:MIMIC_IV_Drug|RxNorm Extension)/(.+)", "DRUG"),
    (r"PROCEDURE//(?:START//|SNOMED//?)?(?!END//)(.+)", "PROCEDURE"),
    (rf"{DIAGNOSIS}//(.+)", ""),
)
# What a bare SNOMED code is, by the OMOP table that it came from.
SNOMED_BY_TABLE = {"condition": SNOMED, "procedure": "PROCEDURE", "drug": "DRUG", "": UNSORTED_SNOMED}


def meaning_of(code: str, table: str = "") -> tuple[str, str]:
    """The system or marker, and the code within it."""
    system, own = read_code(code)
    table = re.sub(r"_(?:occurrence|exposure)$", "", table.lower())
    if table == "visit":  # its own concept, and then where the patient went
        return (ADMISSION if system == ADMISSION else VISIT), code
    if table == "visit_detail":
        return OTHER, code
    if system == UNSORTED_SNOMED:
        system = SNOMED_BY_TABLE.get(table, OTHER)
    if re.fullmatch(UNKNOWN, own, re.IGNORECASE):
        return (system, "") if system in MARKERS else (OTHER, code)
    return system, own


def read_code(code: str) -> tuple[str, str]:
    if drug := re.fullmatch(r"(?:MEDICATION|DRUG)//(?:(START|STOP|END)//)?(.+?)(?://(.*))?", code, re.IGNORECASE):
        status = re.sub("[_-]", " ", drug[3] or "")
        is_withheld = (drug[1] or "").upper() in ("STOP", "END") or re.search(WITHHELD, status, re.IGNORECASE)
        return NOT_GIVEN if is_withheld else "DRUG", drug[2]
    for pattern, system in READINGS:
        if match := re.fullmatch(pattern, code, re.IGNORECASE):
            prefix = input_prefix(match.expand(system)) if "\\" in system else system
            if code.upper().startswith("PROCEDURE") and prefix in ICD_SYSTEMS:
                prefix = input_prefix(f"{prefix}PROC")
            return prefix, match.groups()[-1]
    return OTHER, code


def id_of(event: str, system: str | None = None) -> str:
    read, code = meaning_of(event)
    system = (SNOMED if read == UNSORTED_SNOMED else read) if system is None else system
    if system in INPUT_SYSTEMS:
        return input_id(system, code)
    return code if system == "" else event if system in (OTHER, NOT_GIVEN, *MARKERS) else f"{system}:{code}"
