import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.features.splits import Part, split_people
from heedful.tables.dataset import Source, read_dataset
from heedful.tasks.diagnoses.gram import GramSettings
from heedful.tasks.diagnoses.task import DiagnosisTask


def read(folder, files, **source):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return read_dataset(Source(folder, **source), DiagnosisTask.layout(GramSettings()))


def rows(dataset):
    return (
        next(dataset.chunks("visits")).frame[["patient_id", "visit_id", "time", "code", "system"]].to_numpy().tolist()
    )


def test_mimic_iv(tmp_path):
    files = {
        "hosp/admissions.csv": "subject_id,hadm_id,admittime,dischtime\n1,10,2100-01-01,2100-01-05\n",
        "hosp/diagnoses_icd.csv": "subject_id,hadm_id,icd_code,icd_version\n1,10,I509,10\n1,99,4280,9\n",
    }
    dataset = read(tmp_path, files, format="mimic")
    assert rows(dataset) == [["1", "10", "2100-01-05", "I509", "10"]]
    assert dataset.summary.left_out == {"codes with no admission": 1}


def test_mimic_iii(tmp_path):
    files = {
        "ADMISSIONS.csv": '"ROW_ID","SUBJECT_ID","HADM_ID","DISCHTIME"\n5,1,10,2100-01-05 10:00:00\n',
        "DIAGNOSES_ICD.csv": '"ROW_ID","SUBJECT_ID","HADM_ID","SEQ_NUM","ICD9_CODE"\n1,1,10,1,"0389"\n',
    }
    assert rows(read(tmp_path, files, format="mimic")) == [["1", "10", "2100-01-05 10:00:00", "0389", "icd9"]]


def test_synpuf_reads_diagnoses_and_procedures(tmp_path):
    header = "DESYNPUF_ID,CLM_ID,CLM_THRU_DT,ICD9_DGNS_CD_1,ICD9_DGNS_CD_2,ICD9_PRCDR_CD_1\n"
    files = {
        "DE1_Inpatient_Claims_Sample_1.csv": header + "A,1,20090418,4280,,0029\n",
        "DE1_Outpatient_Claims_Sample_1.csv": header + "A,2,20090501,,0389,\n",
        "DE1_Beneficiary_Summary.csv": "other\n",
    }
    assert rows(read(tmp_path, files, format="synpuf")) == [
        ["A", "1", "20090418", "4280", "icd9"],
        ["A", "1", "20090418", "0029", "ICD9PROC"],
        ["A", "2", "20090501", "0389", "icd9"],
    ]


VISITS = {"visits.csv": "patient_id,time,code\na,1,4280\n"}


def test_a_rename_reaches_only_the_tables_that_have_the_column(tmp_path):
    files = {"visits.csv": "mrn,time,code\na,1,4280\n", "outcomes.csv": "patient_id,time,outcome,value\na,1,x,1\n"}
    dataset = read(tmp_path, files, columns={"patient_id": "mrn"})
    tables = {name: next(dataset.chunks(name)) for name in dataset.heads}
    assert [table["patient_id"].tolist() for table in tables.values()] == [["a"], ["a"]]


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({}, {}, "no visits table.*--format"),
        (VISITS | {"visits.tsv": ""}, {}, "both visits.csv and visits.tsv"),
        (VISITS, {"format": "mimik"}, "Did you mean 'mimic'"),
        (VISITS, {"format": "mimic"}, "admissions.csv"),
        (VISITS, {"columns": {"patient": "x"}}, "Did you mean 'patient_id'"),
        (VISITS, {"columns": {"visit_id": "encounter"}}, "column 'encounter'"),
        (VISITS, {"columns": {"time": "discharged"}}, "column 'discharged'"),
        (VISITS, {"tables": {"ontology": "nowhere.csv"}}, "no file or folder nowhere.csv"),
    ],
)
def test_mistakes_are_named(tmp_path, files, source, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files, **source)


def test_the_split_follows_ids_and_seed():
    ids = pd.Series([f"p{n}" for n in range(220)])
    has_examples = (ids.index < 200).astype(bool)
    parts = split_people(ids, has_examples, 0, 0.1, 0.2)
    assert [(parts == part).sum() for part in Part] == [160, 20, 40]
    assert not parts[200:].any()
    assert (split_people(ids[::-1], has_examples[::-1], 0, 0.1, 0.2)[::-1] == parts).all()
    assert (split_people(ids, has_examples, 1, 0.1, 0.2) != parts).any()
