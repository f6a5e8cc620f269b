"""One small hospital, written in each layout, gives the same histories and outcomes."""

import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.features.icd import built_in_catalogue
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.gram import GramSettings
from heedful.tasks.diagnoses.layout import layout_for
from heedful.tasks.diagnoses.own_ontology import read_concepts
from heedful.tasks.diagnoses.preparation import read_cohort
from heedful.tasks.diagnoses.targets import cut_examples, resolved_settings
from tests.helpers import table

STAYS = table("""
    patient,stay,admitted,discharged,ending,code,procedure
    1,11,2014-01-01,2014-01-05,HOME,4019,3961
    1,12,2014-02-04,2014-02-06,HOME,4280,
    1,13,2014-03-09,2014-03-10,DIED,486,
    2,21,2014-01-01,2014-01-03,HOME,4019,
    2,22,2014-01-03,2014-01-08,ACUTE HOSPITAL,486,
    3,31,2014-01-01,2014-01-02,HOME,486,
    4,41,2014-01-01,2014-01-02,HOME,4019,
    4,42,2015-06-01,2015-06-03,HOME,4280,
""")
PEOPLE = table("patient,sex,born,died\n1,F,1950,2014-03-10\n2,M,1960,\n3,F,1970,2014-01-20\n4,M,1980,")


def write(folder, name, **columns):
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    frame = pd.DataFrame(columns)
    frame.to_parquet(folder / name) if name.endswith("parquet") else frame.to_csv(folder / name, index=False)


def mimic(folder, stays=STAYS, people=PEOPLE):
    s, p = stays, people
    write(
        folder,
        "hosp/admissions.csv.gz",
        subject_id=s.patient,
        hadm_id=s.stay,
        admittime=s.admitted,
        dischtime=s.discharged,
        discharge_location=s.ending,
    )
    write(folder, "hosp/diagnoses_icd.csv", hadm_id=s.stay, icd_code=s.code, icd_version=9)
    write(folder, "hosp/procedures_icd.csv", hadm_id=s.stay[:1], icd_code=s.procedure[:1], icd_version=9)
    write(folder, "hosp/d_icd_procedures.csv", icd_code=["3961"], icd_version=9, long_title="Bypass")
    write(
        folder,
        "hosp/patients.csv",
        subject_id=p.patient,
        gender=p.sex,
        anchor_age=2000 - p.born.astype(int),
        anchor_year=2000,
        dod=p.died,
    )
    return "mimic", {}


def meds(folder, stays=STAYS, people=PEOPLE):
    s, p, later = stays, people, " 12:00"
    events = [
        *zip(s.patient, s.admitted + " 13:00", "HOSPITAL_ADMISSION//URGENT" + s.stay.str[:0], strict=True),
        *zip(s.patient, s.discharged + later, "HOSPITAL_DISCHARGE//" + s.ending, strict=True),
        *zip(s.patient, s.discharged + later, "DIAGNOSIS//ICD//9//" + s.code, strict=True),
        ("1", "2014-01-01", "PROCEDURE//ICD//9//3961"),
        ("1", "2014-01-02", "LAB//50912//mg/dL"),
        *zip(p.patient, p.born + "-01-01", ["MEDS_BIRTH"] * len(p), strict=True),
        *((patient, None, f"GENDER//{sex}") for patient, sex in zip(p.patient, p.sex, strict=True)),
        *((patient, died, "MEDS_DEATH") for patient, died in zip(p.patient, p.died, strict=True) if died),
    ]
    rows = pd.DataFrame(events, columns=["subject_id", "time", "code"]).astype({"subject_id": int})
    rows["time"] = pd.to_datetime(rows["time"], format="ISO8601")
    for shard, part in (("train/0", rows[rows.subject_id % 2 == 0]), ("held_out/0", rows[rows.subject_id % 2 == 1])):
        write(folder, f"data/{shard}.parquet", **part)
    write(
        folder,
        "metadata/codes.parquet",
        code=["PROCEDURE//ICD//9//3961"],
        description=["Bypass"],
        parent_codes=[["ICD9Proc/39.61"]],
    )
    return "meds", {}


def omop(folder, version="5.4", stays=STAYS, people=PEOPLE):
    s, p = stays, people
    ending = {
        "discharged_to_concept_id" if version == "5.4" else "discharge_to_concept_id": s.ending.map(
            {"HOME": 8536, "DIED": 4216643, "ACUTE HOSPITAL": 8717}
        )
    }
    write(
        folder,
        "VISIT_OCCURRENCE.csv",
        visit_occurrence_id=s.stay,
        person_id=s.patient,
        visit_concept_id=9201,
        visit_start_date=s.admitted,
        visit_end_date=s.discharged,
        **ending,
    )
    write(
        folder,
        "CONDITION_OCCURRENCE.csv",
        person_id=s.patient,
        condition_concept_id="1" + s.code,
        condition_start_date=s.admitted,
        visit_occurrence_id=s.stay,
        condition_source_value=s.code,
        condition_source_concept_id=0,
    )
    write(
        folder,
        "PROCEDURE_OCCURRENCE.csv",
        person_id=[1],
        procedure_concept_id=7,
        procedure_date="2014-01-02",
        visit_occurrence_id=11,
        procedure_source_value="x",
        procedure_source_concept_id=8,
    )
    write(
        folder,
        "PERSON.csv",
        person_id=p.patient,
        gender_concept_id=p.sex.map({"M": 8507, "F": 8532}),
        year_of_birth=p.born,
    )
    write(folder, "DEATH.csv", person_id=p.patient[p.died != ""], death_date=p.died[p.died != ""])
    concepts = [
        "8\tBypass\tICD9Proc\t39.61",
        '14280\t"Wet" heart failure\tSNOMED\t1',
        "5\tHeart disease\tSNOMED\t2",
        "6\tDisease\tSNOMED\t3",
    ]
    (folder / "CONCEPT.csv").write_text("\n".join(["concept_id\tconcept_name\tvocabulary_id\tconcept_code", *concepts]))
    write(
        folder,
        "CONCEPT_ANCESTOR.csv",
        ancestor_concept_id=[14280, 5, 6, 6, 6],
        descendant_concept_id=[14280, 14280, 14280, 5, 9],
        min_levels_of_separation=[0, 1, 2, 1, 1],
    )
    return "omop", {"omop_codes": "source"}


def omop_53(folder):
    return omop(folder, "5.3")


def read(folder, format_, columns=None, **given):
    settings = GramSettings.of(given)
    dataset = read_dataset(Source(folder, format_, columns or {}), layout_for(settings))
    cohort = read_cohort(dataset, settings)
    codebook = Codebook(cohort.systems, built_in_catalogue(), settings)
    if concepts := dataset.tables.get("concepts"):
        codebook.concepts = read_concepts(concepts, cohort.codes)
    return (
        cohort,
        codebook,
        cut_examples(cohort, dataset, codebook, resolved_settings(settings, codebook, cohort, dataset)),
        dataset.summary,
    )


def codes_of(cohort):
    return [[cohort.codes[row] for row in cohort.visits[visit]] for visit in range(len(cohort.visits))]


def outcomes_of(cohort, examples):
    return [
        (
            cohort.patient_ids[examples.patients[n]],
            int(examples.ends[n] - examples.starts[n]),
            len(examples.positives[n]),
        )
        for n in range(len(examples))
    ]


@pytest.fixture(params=[mimic, meds, omop, omop_53])
def hospital(request, tmp_path):
    format_, settings = request.param(tmp_path)
    return lambda **more: read(tmp_path, format_, **settings, **more)


def test_histories_attributes_and_names(hospital):
    cohort, codebook, _, _ = hospital(attributes="age,days_in_hospital,sex")
    assert codes_of(cohort)[:3] == [["ICD9:401.9", "ICD9PROC:39.61"], ["ICD9:428.0"], ["ICD9:486"]]
    assert cohort.attributes["age"].values.tolist() == [64, 64, 64, 54, 54, 44, 34, 35]
    assert cohort.attributes["days_in_hospital"].values.tolist() == [4, 2, 1, 2, 5, 1, 1, 2]
    assert [cohort.entries(visit, visit + 1)[0]["attributes"]["sex"][0].lower() for visit in (0, 3)] == ["f", "m"]
    assert codebook.name("ICD9PROC:39.61") == "Bypass"
    assert codes_of(hospital(procedures_and_drugs=False)[0])[0] == ["ICD9:401.9"]
    with pytest.raises(UserError, match="Did you mean 'age'"):
        hospital(attributes="ages")


def test_readmission_leaves_out_deaths_transfers_and_short_follow_up(hospital):
    cohort, _, examples, summary = hospital(labels="readmission")
    assert outcomes_of(cohort, examples) == [("1", 1, 1), ("1", 2, 0), ("4", 1, 0)]
    assert {what: n for what, n in summary.left_out.items() if "events" not in what} == {
        "stays that ended in death": 1,
        "stays that ended in a transfer": 2,
        "examples of patients who died within 30 days": 1,
        "examples with under 30 days of follow-up": 1,
    }


def readmissions(endings, discharged="2014-01-21"):
    stays = pd.DataFrame({"patient_id": "a", "admitted": ["2014-01-01", "2014-01-20"], "ending": endings})
    visits = table("patient_id,time,code\na,2014-01-02,I10\nb,2015-01-01,I10")
    tables = {"visits": visits, "stays": stays.assign(discharged=["2014-01-02", discharged])}
    cohort, _, examples, _ = read(tables, None, labels="readmission")
    return [outcome[2] for outcome in outcomes_of(cohort, examples)]


def test_a_stay_that_is_still_open_is_a_readmission_and_no_example():
    assert readmissions("home", discharged="") == [1]


@pytest.mark.parametrize(
    ("ending", "is_discharge"),
    [
        *((ending, False) for ending in ("02", "20", "Transferred", "ACUTE HOSPITAL", "Transfer to another hospital")),
        ("Discharged/transferred to a short-term general hospital for inpatient care", False),
        *((ending, True) for ending in ("01", "Transferred to SNF", "Long term acute care hospital", "")),
    ],
)
def test_which_endings_are_deaths_or_transfers(ending, is_discharge):
    assert readmissions(["home", ending]) == [1] + [0] * is_discharge


def test_omop_links_visits_whose_ids_were_saved_as_decimals_and_refuses_others(tmp_path):
    omop(tmp_path)
    expected, file = read(tmp_path, "omop")[0].times.tolist(), tmp_path / "CONDITION_OCCURRENCE.csv"
    rows = pd.read_csv(file).astype({"visit_occurrence_id": float, "condition_concept_id": float})
    rows.to_csv(file, index=False)
    assert read(tmp_path, "omop")[0].times.tolist() == expected
    rows.assign(visit_occurrence_id=5).to_csv(file, index=False)
    with pytest.raises(UserError, match="name a visit that VISIT_OCCURRENCE does not have"):
        read(tmp_path, "omop")


def test_onset_is_predicted_only_from_before_it(hospital):
    cohort, _, examples, _ = hospital(onset="CCS:108")
    assert outcomes_of(cohort, examples) == [("1", 1, 1), ("2", 1, 0), ("2", 2, 0), ("3", 1, 0), ("4", 1, 0)]


def test_omops_standard_concepts_take_names_and_ancestors_from_its_vocabulary(tmp_path):
    omop(tmp_path)
    cohort, codebook, examples, _ = read(tmp_path, "omop", onset="5")
    assert codes_of(cohort)[0] == ["OMOP:14019", "OMOP_PROCEDURE:7"]
    assert [codebook.name(node) for node in codebook.lineage("OMOP:14280")] == [
        '"Wet" heart failure',
        "Heart disease",
        "Disease",
    ]
    assert outcomes_of(cohort, examples)[0] == ("1", 1, 1)
    assert "OMOP_PROCEDURE:7" not in read(tmp_path, "omop")[2].labels


def test_an_omop_condition_from_after_its_visit_was_not_known_at_the_discharge(tmp_path):
    omop(tmp_path)
    with (tmp_path / "CONDITION_OCCURRENCE.csv").open("a") as file:
        file.write("1,99,2014-01-20,11,x,0\n1,0,2014-01-01,11,x,0\n")
    cohort, _, _, summary = read(tmp_path, "omop")
    assert codes_of(cohort)[:2] == [["OMOP:14019", "OMOP_PROCEDURE:7"], ["OMOP:99"]]
    assert summary.left_out == {"condition_occurrence rows with no standard concept": 1}


@pytest.mark.parametrize("columns", ["diag_1,Diag 2,icd9proc:pr_1", "diag_*,icd9proc:pr_*"])
def test_claims_with_a_column_for_each_code(columns):
    claims = table("patient_id,time,diag_1,diag_2,pr_1\na,1,428.0,?,0029\na,2,?,,\na,3,002.9,401.9,")
    cohort, _, _, summary = read(claims, None, {"code": columns})
    assert codes_of(cohort) == [["ICD9:428.0", "ICD9PROC:00.29"], ["ICD9:002.9", "ICD9:401.9"]]
    assert summary.left_out == {"visits rows with no code": 1}
    with pytest.raises(UserError, match="no column 'diag_9'"):
        read(claims, None, {"code": "diag_1,diag_9"})


def test_icd_codes_that_were_saved_as_decimals_are_refused():
    with pytest.raises(UserError, match="'code' is stored as numbers"):
        read(table("patient_id,time,code\na,1,4019.0\na,2,4280.0\na,3,486.0"), None)
