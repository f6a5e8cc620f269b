"""The columns that any task may have, and how one task knows the formats of another."""

from heedful.tables.glossary import Column, Glossary, Kind

COMMON = {
    "time": Column(
        Kind.TIME,
        alias=r"time_?stamp|date_?time|date|ts|event_?(time(stamp)?|date)",
        lookalike=r".*(?<!up)(?<!candi)(date|time(_?stamp)?|_dt|_at|_ts)|(date|time).*",
        synonyms=(
            r"(disch|end|thru).*(time|date|dt)",
            r"date|timestamp|datetime|ts|day",
            r".*(date|time_?stamp|_time|_dt|_at)",
            r"encounter_?id",
        ),
    ),
    "name": Column(Kind.PROSE, lookalike=r"description|label|.*_name"),
}
FORMAT_HEADERS = {
    "mimic": {"subject_id", "hadm_id"},
    "omop": {"person_id", "condition_concept_id"},
    "meds": {"subject_id", "time", "code"},
    "eicu": {"patientunitstayid"},
    "fhir": {"resourcetype"},
    "synpuf": {"desynpuf_id", "clm_id"},
    "movielens": {"userid", "movieid"},
    "amazon": {"asin"},
    "yelp": {"business_id", "stars"},
}
FORMAT_FILES = {
    "mimic": r"diagnoses_icd\..*",
    "omop": r"condition_occurrence\b.*",
    "meds": r"(codes|subject_splits|events)\.parquet|dataset\.json",
    "fhir": r".*encounter.*\.ndjson.*",
    "eicu": r"(admissiondx|vitalperiodic|apachepatientresult)\.csv.*",
    "synpuf": r".*patient_claims.*",
    "mind": r"behaviors\.tsv.*",
    "dkn": r"raw_train\.txt.*",
    "movielens": r"u\.data|movies\.(csv|dat).*|ratings\.dat",
    "amazon": r"meta_.*\.json.*|.*_5\.json.*",
    "yelp": r"yelp_.*",
    "coco": r"captions_.*\.json.*",
    "las": r".*\.las",
    "parallel": r".*\.(src|tgt|en)(\.gz)?",
    "recbole": r".*\.inter",
}


def glossary_of(columns: dict[str, Column]) -> Glossary:
    return Glossary(COMMON | columns, FORMAT_HEADERS, FORMAT_FILES)
