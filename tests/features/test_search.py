import numpy as np
import pandas as pd
import pytest

from heedful.features.clinical_terms import clinical_terminology
from heedful.features.icd import built_in_catalogue
from heedful.features.search import Directory, Terminology
from heedful.service.lookup import Lookup, look_up
from heedful.tasks.recommenders.store import ASIDES_OF_TITLES
from tests.helpers import created

COMMONEST_FIRST = "401.9 428.0 250.00 486 599.0 496 585.9 410.71 412 038.9 434.91 389.9 365.04 992.0 250.31"
FILMS = {
    "300": "Quiz Show (1994)",
    "1": "Toy Story (1995)",
    "2": "Toy Story 2 (1999)",
    "11": "300 (2007)",
    "12": "WALL·E (2008)",
    "13": "Misérables, Les (2012)",
    "14": "Ocean's Eleven (2001)",
    "15": "Ocean's Eleven (1960)",
    "16": "Matrix, The (1999)",
    "17": "Spider-Man (2002)",
    "18": "Rocky II (1979)",
    "19": "千と千尋の神隠し",
    "20": "Rebel Without a Cause (1955)",
    "21": "",
}


@pytest.fixture(scope="module")
def model():
    rows = [
        (f"p{patient}", time, code)
        for place, code in enumerate(COMMONEST_FIRST.split())
        for patient in range(90 - 5 * place)
        for time in (1, 2)
    ]
    return created("dipole", pd.DataFrame(rows, columns=["patient_id", "time", "code"]), system="icd9")[0]


@pytest.fixture(scope="module")
def codes(model):
    return model.task.directory("inputs")


@pytest.mark.parametrize(
    ("text", "first", "is_certain"),
    [
        ("type 2 diabetes", "250.00", True),
        ("Type II Diabetes", "250.00", True),
        ("hypertension", "401.9", True),
        ("pneumonia", "486", True),
        ("septicaemia", "038.9", True),
        ("sepsis", "038.9", True),
        ("COPD", "496", True),
        ("chf", "428.0", True),
        ("UTI", "599.0", True),
        ("CKD", "585.9", True),
        ("38.9", "038.9", True),
        ("4280", "428.0", True),
        ("stroke", "434.91", False),
        ("old MI", "412", False),
        ("pnuemonia", "486", False),
        ("hyperten", "401.9", False),
        ("diabetes coma", "250.31", False),
        ("cholera", "001", False),
    ],
)
def test_the_code_that_is_meant_comes_first(codes, text, first, is_certain):
    matches = codes.search(text, 12)
    assert (matches.ids[0], matches.certain) == (f"ICD9:{first}", f"ICD9:{first}" if is_certain else None)


def test_a_slip_never_turns_a_condition_into_its_opposite(codes):
    for text in ("hyperglycemia", "hyperglycemic", "hyperkalemia"):
        assert not [code for code in codes.search(text, 12).ids if "hypo" in codes.name(code).lower()]


def test_text_that_only_begins_like_a_procedure_is_not_one():
    rows = [
        (f"p{n}", time, *code)
        for n in range(20)
        for time in (1, 2)
        for code in (("428.0", "icd9"), ("42.81", "icd9proc"))
    ]
    task = created("gram", pd.DataFrame(rows, columns=["patient_id", "time", "code", "system"]))[0].task
    codes = [task.meanings.of_code(text, None).code for text in ("428.O", "428.0 heart failure", "42.82", "428.0")]
    assert codes == [None, None, "ICD9PROC:42.82", "ICD9:428.0"]


def test_an_abbreviation_outranks_the_words_that_it_begins(codes):
    assert all("nfarction" in codes.name(code) for code in codes.search("MI", 12).ids)


def test_codes_that_the_model_ignores_come_last_and_are_marked(model, codes):
    findings = look_up(Lookup(model="m", text="heat", ids=["4280", "nonsense"]), codes, model)
    named, *found = findings.found
    assert (named.id, named.name) == ("4280", "Congestive heart failure, unspecified")
    usable = [own.usable for own in found]
    assert usable[0] and not usable[-1] and usable == sorted(usable, reverse=True)
    assert (found[-1].note, len(found), findings.more > 0) == ("not seen in training", 12, True)


def test_every_clinical_term_leads_to_a_name():
    names = built_in_catalogue().table["name"].to_numpy(object)
    directory = Directory(list(map(str, range(len(names)))), names, np.ones(len(names)), list, clinical_terminology())
    ways = {way.text for own in clinical_terminology().phrasings.values() for way in own}
    assert [text for text in ways if directory.whole.fit(directory.whole.words_of(text), False).max() < 3] == []


@pytest.mark.parametrize(
    ("text", "found", "certain"),
    [
        ("300", ["11", "300"], None),
        ("13", ["13"], "13"),
        ("toy story", ["1", "2"], "1"),
        ("WALL-E", ["12"], "12"),
        ("Les Miserables", ["13"], "13"),
        ("Oceans Eleven", ["14", "15"], None),
        ("oceans eleven 1960", ["15"], None),
        ("the matrix", ["16"], "16"),
        ("spiderman", ["17"], None),
        ("rocky 2", ["18"], "18"),
        ("神隠し", ["19"], None),
        ("rebel", ["20"], None),
        ("matirx", ["16"], None),
        ("(*[", [], None),
        (" ", [], None),
    ],
)
def test_titles_are_found_as_people_type_them(text, found, certain):
    def read(text):
        return [text] if text in FILMS else []

    films = Directory(list(FILMS), list(FILMS.values()), np.ones(len(FILMS)), read, Terminology(ASIDES_OF_TITLES))
    assert films.search(text, 12) == (found, 0, certain, text == "matirx")


def test_a_title_is_in_doubt_beside_a_better_known_one_that_holds_it():
    films = Directory(["1", "2"], ["Dune", "Dune: Part Two"], np.array([1, 90]), lambda _: [])
    assert films.search("dune", 12).certain is None
