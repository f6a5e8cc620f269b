"""FHIR and eICU, and the measurements of MIMIC, OMOP and MEDS."""

import gzip
import json

import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.registry import model_named
from tests.helpers import table

ICD10, LOINC = "http://hl7.org/fhir/sid/icd-10-cm", "http://loinc.org"


def read(folder, format_, files=None, **settings):
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        table(text).replace(";", ",", regex=True).to_csv(folder / name, index=False)
    kind = model_named("transformer")
    return read_dataset(Source(folder, format_), kind.TASK.layout(kind.SETTINGS.of(settings)))


def rows(dataset, name, *columns):
    return sorted(next(dataset.chunks(name)).frame[list(columns)].itertuples(index=False, name=None))


def values(dataset):
    return rows(dataset, "measurements", "time", "name", "value", "unit")


def concept(code, system=ICD10, display=None):
    return {"coding": [{"system": system, "code": code} | ({"display": display} if display else {})]}


def resources(patient, encounter):
    """`patient` and `encounter` make a reference of an id."""

    def own(kind, id_, within=None, **fields):
        place = {"encounter": {"reference": encounter(within)}} if within else {}
        return {"resourceType": kind, "id": id_, "subject": {"reference": patient("p")}, **place, **fields}

    def period(start, end):
        return {"start": f"2024-03-{start}", "end": f"2024-03-{end}"}

    pressures = [
        {"code": concept(code, LOINC, name), "valueQuantity": {"value": value, "unit": "mmHg", "code": "mm[Hg]"}}
        for code, name, value in (("8480-6", "Systolic", 120), ("8462-4", "Diastolic", 80))
    ]
    emergency = {"class": {"code": "EMER"}, "partOf": {"reference": encounter("stay")}}
    return [
        {
            "resourceType": "Patient",
            "id": "p",
            "gender": "female",
            "birthDate": "1950",
            "deceasedDateTime": "2024-03-05",
        },
        {"resourceType": "Patient", "id": "unseen"},
        own("Encounter", "stay", period=period("01T10:00:00+02:00", "05T12:00:00Z"), **{"class": {"code": "IMP"}}),
        own("Encounter", "ed", period=period("01T07:00:00Z", "01T08:00:00Z"), **emergency),
        own("Encounter", "booked", status="planned", period=period("20", "21")),
        own(
            "Condition",
            "1",
            "stay",
            code={"coding": concept("84114007", "http://snomed.info/sct")["coding"] + concept("I50.9")["coding"]},
        ),
        own("Condition", "2", "ed", code=concept("R06.00")),
        own("Condition", "3", "stay", code=concept("I21.4"), verificationStatus=concept("refuted")),
        own("Condition", "4", "stay", code=concept("N17.9"), recordedDate="2024-03-09"),
        own("Condition", "5", code=concept("I10"), onsetDateTime="2020-05-01"),
        own("Condition", "6", code=concept("E11.9"), onsetDateTime="2019"),
        own("Condition", "7", "stay", code=concept("J18.9"), meta={"lastUpdated": "2024-04-02T00:00:00Z"}),
        own("Condition", "7", "stay", code=concept("J44.9"), meta={"lastUpdated": "2024-04-01T00:00:00Z"}),
        own("Procedure", "1", "ed", code=concept("232717009", "http://snomed.info/sct", "Bypass")),
        own("MedicationRequest", "1", authoredOn="2024-03-02", medicationReference={"reference": "Medication/m"}),
        {
            "resourceType": "Medication",
            "id": "m",
            "code": concept("4603", "http://www.nlm.nih.gov/research/umls/rxnorm"),
        },
        own(
            "Observation",
            "1",
            code=concept("85354-9", LOINC),
            effectiveDateTime="2024-03-01T09:00:00Z",
            component=pressures,
        ),
        own(
            "Observation",
            "2",
            code=concept("T1", "urn:local", "Troponin"),
            effectiveDateTime="2024-03-01T09:00:00Z",
            issued="2024-03-01T11:00:00Z",
            valueQuantity={"comparator": "<", "value": 0.01, "code": "ng/mL"},
        ),
        own("Observation", "3", status="entered-in-error", code=concept("1-1", LOINC, "Wrong"), valueInteger=1),
    ]


@pytest.mark.parametrize("form", ["bulk", "bundle"])
def test_fhir(form, tmp_path):
    if form == "bulk":
        lines = map(
            json.dumps, resources("https://example.org/fhir/Patient/{}/_history/2".format, "Encounter/{}".format)
        )
        (tmp_path / "all.ndjson.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    else:
        url = "urn:uuid:of-{}".format
        entries = [{"fullUrl": url(own["id"]), "resource": own} for own in resources(url, url)]
        (tmp_path / "p.json").write_text(json.dumps({"resourceType": "Bundle", "entry": entries}, indent=1))
    dataset, end = read(tmp_path, "fhir", labels="mortality"), "2024-03-05T12:00:00"
    assert rows(dataset, "visits", "patient_id", "time", "system", "code") == [
        ("p", "2020-05-01", "ICD10", "I10"),
        ("p", end, "ICD10", "I50.9"),
        ("p", end, "ICD10", "J18.9"),
        ("p", end, "PROCEDURE", "232717009"),
        ("p", end, "RXNORM", "4603"),
        ("p", "2024-03-09", "ICD10", "N17.9"),
        ("unseen", "", "", ""),
    ]
    assert rows(dataset, "stays", "admitted", "discharged", "ending") == [("2024-03-01T08:00:00", end, "died")]
    assert values(dataset) == [
        ("2024-03-01T08:00:00", "age", "74", ""),
        ("2024-03-01T08:00:00", "sex", "female", ""),
        ("2024-03-01T09:00:00", "Diastolic", "80", "mmHg"),
        ("2024-03-01T09:00:00", "Systolic", "120", "mmHg"),
        ("2024-03-01T11:00:00", "Troponin (T1)", "<0.01", "ng/mL"),
    ]
    assert rows(dataset, "concepts", "child", "name") == [("PROCEDURE:232717009", "Bypass")]


@pytest.mark.parametrize(
    "line", ['{"resourceType": "Condition", "code": "Jones', '{"resourceType": "Condition", "code": "Jones"}', "[]"]
)
def test_a_damaged_resource_is_named_by_its_line_and_not_quoted(line, tmp_path):
    (tmp_path / "Condition.ndjson").write_text(f'{{"resourceType": "Patient", "id": "p"}}\n{line}')
    with pytest.raises(
        UserError, match=r"Condition\.ndjson, line 2 is not a FHIR R4 resource in JSON\. Is the file cut short\?$"
    ):
        read(tmp_path, "fhir")


EICU = {
    "patient.csv": """patientUnitStayID,patientHealthSystemStayID,uniquePid,age,hospitalAdmitOffset,hospitalDischargeOffset,unitAdmitTime24,hospitalDischargeStatus
        11,1,a,> 89,-1500,1440,10:00:00,Expired
        12,1,a,> 89,-60,2880,10:00:00,Expired
        13,2,a,88,0,100,08:00:00,Alive
        14,3,b,50,0,4320,00:00:00,Alive""",
    "diagnosis.csv": "patientunitstayid,icd9code\n11,038.9; A41.9\n12,E87.1\n12,965.4; E980.0; T39.1X\n13,486\n14,",
    "lab.csv": """patientunitstayid,labresultoffset,labname,labresult,labresulttext,labmeasurenamesystem,labresultrevisedoffset
        11,0,troponin - I,,<0.02,ng/mL,30
        12,60,-bands,4.0,4,%,50
        13,0,BUN,9,9,mg/dL,0""",
    "vitalPeriodic.csv": "patientunitstayid,observationoffset,heartrate,sao2\n14,5,80,",
}


def test_eicu(tmp_path):
    dataset = read(tmp_path, "eicu", EICU, labels="mortality", measurements="*,-age")
    assert rows(dataset, "stays", "patient_id", "admitted", "discharged", "ending") == [
        ("a", "2100-07-01T10:00:00", "2100-07-03T10:00:00", "died"),
        ("b", "2100-07-01T00:00:01", "2100-07-04T00:00:01", ""),
    ]
    codes = [("", ""), ("icd10", "E87.1"), ("icd9", "038.9"), ("icd9", "965.4"), ("icd9", "E980.0")]
    assert rows(dataset, "visits", "system", "code") == codes
    assert values(dataset) == [
        ("2100-07-01T00:05:01", "heartrate", "80", ""),
        ("2100-07-01T11:00:00", "bands", "4.0", "%"),
        ("2100-07-02T10:30:00", "troponin - I", "<0.02", "ng/mL"),
    ]
    assert rows(dataset, "visits", "patient_id")[-1] == ("b",)
    with pytest.raises(UserError, match="does not say when"):
        read(tmp_path, "eicu", labels="readmission")


def test_mimics_results_count_from_when_they_were_stored(tmp_path):
    files = {
        "hosp/admissions.csv": "subject_id,hadm_id,admittime,dischtime,admission_type\n1,9,2150-02-01 08:00,2150-02-05 10:00,URGENT",
        "hosp/diagnoses_icd.csv": "hadm_id,icd_code,icd_version\n9,I10,10",
        "hosp/d_labitems.csv": "itemid,label,fluid\n1,Glucose,Blood\n2,Glucose,Urine\n3,Sodium,Blood",
        "hosp/labevents.csv": """subject_id,itemid,charttime,storetime,value,valuenum,valueuom
            1,1,2150-02-01 09:00,2150-02-01 10:30,___,101,mg/dL
            1,2,2150-02-01 09:00,,NEG,,
            1,3,2150-02-01 09:00,,___,,""",
        "icu/d_items.csv": "itemid,label\n4,sodium",
        "icu/chartevents.csv": "subject_id,itemid,charttime,storetime,value,valuenum\n1,4,2150-02-02 09:00,2150-02-02 08:00,>160,160",
    }
    measured = [
        ("2150-02-01 09:00", "Glucose, urine", "NEG", ""),
        ("2150-02-01 10:30", "Glucose", "101", "mg/dL"),
        ("2150-02-02 09:00", "sodium (4)", ">160", ""),
    ]
    assert values(read(tmp_path, "mimic", files)) == measured
    assert values(read(tmp_path, "mimic", labels="long_stay")) == [
        ("2150-02-01 08:00", "admission_type", "URGENT", ""),
        *measured,
    ]
    assert "measurements" not in read(tmp_path, "mimic", measurements="none").heads


def test_omops_measurements(tmp_path):
    files = {
        "condition_occurrence.csv": "person_id,condition_start_date,condition_concept_id\n1,2024-03-04,5",
        "visit_occurrence.csv": """visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_start_datetime,visit_end_date
            7,1,9201,2024-03-01,2024-03-01 22:00,2024-03-04""",
        "concept.csv": "concept_id,concept_name,vocabulary_id,concept_code\n1,Lactate,LOINC,x\n2,millimole,UCUM,mmol/L\n3,Positive,LOINC,y",
        "measurement.csv": """person_id,measurement_concept_id,measurement_date,measurement_datetime,operator_concept_id,value_as_number,value_as_concept_id,unit_concept_id,measurement_source_value
            1,1,2024-03-02,2024-03-02 08:00,4172704,15,0,2,LAC
            1,0,2024-03-03,,,,3,,Culture
            1,8,2024-03-03,,,2,,,""",
    }
    dataset = read(tmp_path, "omop", files, labels="mortality")
    assert values(dataset) == [
        ("2024-03-02 08:00", "Lactate", ">15", "mmol/L"),
        ("2024-03-03", "Culture", "Positive", ""),
        ("2024-03-03", "OMOP:8", "2", ""),
    ]
    assert rows(dataset, "stays", "admitted", "discharged") == [("2024-03-01 22:00", "2024-03-04")]


def test_meds_measurements_and_its_own_split(tmp_path):
    events = """subject_id,time,code,numeric_value,text_value
        1,2024-03-01 08:00,LAB//50813//mmol/L,2.5,
        1,2024-03-01 09:00,Blood Pressure,,120/80
        1,,LAB//50813//UNK,1,
        2,2024-03-02,DIAGNOSIS//ICD//10//I10,,"""
    for folder in ("data", "metadata"):
        (tmp_path / folder).mkdir()
    table(events).to_parquet(tmp_path / "data" / "0.parquet")
    table("code,description\nLAB//50813//mmol/L,Lactate").to_parquet(tmp_path / "metadata" / "codes.parquet")
    with pytest.raises(UserError, match="subject_splits"):
        read(tmp_path, "meds", split="column:split")
    splits = pd.DataFrame({"subject_id": [1, 2], "split": ["held_out", "tuning"]})
    splits.to_parquet(tmp_path / "metadata" / "subject_splits.parquet")
    dataset = read(tmp_path, "meds", split="column:split")
    assert values(dataset) == [
        ("2024-03-01 08:00", "Lactate (50813)", "2.5", "mmol/L"),
        ("2024-03-01 09:00", "Blood Pressure", "120/80", ""),
    ]
    assert rows(dataset, "visits", "patient_id", "split") == [("1", "held_out"), ("2", "tuning")]
