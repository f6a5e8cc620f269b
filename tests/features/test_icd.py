import pytest

from heedful.features.icd import ICD9, ICD10, built_in_catalogue
from heedful.features.systems import input_prefix

catalogue = built_in_catalogue()


@pytest.mark.parametrize(
    ("system", "spellings", "code"),
    [
        (ICD9, ["V76.2", "v762", " V762 "], "ICD9:V76.2"),
        (ICD9, ["38", "038"], "ICD9:038"),
        (ICD9, ["38.9", "0389"], "ICD9:038.9"),
        (ICD9, ["01882"], "ICD9:018.82"),
        (ICD9, ["1882"], "ICD9:188.2"),
        (ICD9, ["E8889", "E888.9"], "ICD9:E888.9"),
        (ICD9, ["E030"], "ICD9:E030"),
        (ICD10, ["E030", "e03.0"], "ICD10:E03.0"),
        (ICD10, ["G30.1\u2020", "G30.1+", "G30.1 *", "G301!", "\u2020G30.1", "DG301"], "ICD10:G30.1"),
        (ICD10, ["I10-", "I10.-", "I10X", "I10.X", "I10.XX"], "ICD10:I10"),
        (ICD10, ["I60-I69"], None),
        (ICD9, ["E03.0", "I509", "42.800", "000", "", "４２８"], None),
        (ICD10, ["4280", "I5.09", "ZZZ"], None),
    ],
)
def test_spellings(system, spellings, code):
    assert {catalogue.read(text, system) for text in spellings} == {code}


def test_both_systems_share_ccs_groups():
    assert {catalogue.group(code) for code in ("ICD9:428.0", "ICD9:428", "ICD10:I50.9")} == {"CCS:108"}


def test_a_shortened_code_whose_children_differ_has_no_group():
    assert catalogue.group("ICD9:250") is None


def test_retired_and_unlisted_codes_stand_under_their_nearest_ancestor():
    assert catalogue.parent(catalogue.read("H4011X0", ICD10)) == "ICD10:H40.11"
    assert (catalogue.parent("ICD10:I50.9ZZ"), catalogue.group("ICD10:I50.9ZZ")) == ("ICD10:I50.9", "CCS:108")


def test_the_table_is_whole():
    table = catalogue.table
    assert table["id"].is_unique
    assert (table["name"] != "").all()
    assert {*table["parent"], *table["group"]} <= {"", *table["id"]}
    assert table["id"].str.startswith("CCS:").sum() == 283


@pytest.mark.parametrize(
    ("code", "above", "group"),
    [
        ("I64", "I60-I69", "CCS:109"),
        ("F00.9", "F00", "CCS:653"),
        ("X61", "X71-X83", "CCS:662"),
        ("U07.1", "U07", "CCS:7"),
        ("T40.412A", "T40.412", "CCS:662"),
        ("I84.9", "I80-I89", None),
        ("U69.0", "U00-U49", None),
    ],
)
def test_whos_codes_new_ones_and_national_ones_have_their_places(code, above, group):
    node = catalogue.read(code, ICD10)
    assert catalogue.group(node) == group
    assert catalogue.parent(node) == f"ICD10:{above}"
    assert catalogue.name(node)


def test_every_icd10_code_with_none_below_it_has_a_group():
    table = catalogue.table
    leaves = table[table["id"].str.fullmatch(r"ICD10:[^-]+") & ~table["id"].isin(table["parent"])]
    assert (leaves["group"] != "").all()


@pytest.mark.parametrize(
    ("prefix", "names"),
    [
        ("ICD9", ["icd9", "ICD-9-CM", "9", "09", "9.0", "http://hl7.org/fhir/sid/icd-9-cm"]),
        ("ICD10", ["10", "0", "10.0", "ICD10GM", "ICD-10-AM", "CIM-10", "urn:oid:2.16.840.1.113883.6.90"]),
        ("ICD10", ["http://hl7.org/fhir/sid/icd-10-cm", "http://fhir.de/CodeSystem/bfarm/icd-10-gm|2024"]),
        ("ICD10PCS", ["ICD-10-PCS", "http://www.cms.gov/Medicare/Coding/ICD10"]),
        ("SNOMED", ["snomed", "http://snomed.info/sct"]),
        ("LOCAL", ["local"]),
    ],
)
def test_system_names(prefix, names):
    assert set(map(input_prefix, names)) == {prefix}
