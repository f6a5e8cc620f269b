import gzip

import openpyxl
import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.tables.limits import MAX_CELL, MAX_ID, MAX_LINE
from heedful.tables.reader import read_table
from heedful.tasks.recommenders.columns import recommender_table

SPEC = recommender_table("items", ("item_id", "title"), ("time",))
ROWS = [["007", "Señor café"], ["7", "b"], ["NA", "null"], ["#1", "0439893577"]]
CLEAN = "item_id,title\n" + "".join(f"{a},{b}\n" for a, b in ROWS)


def read(tmp_path, content, name="items.csv", **renames):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, SPEC, renames)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,\n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        "Export of items, March\n\n" + CLEAN,
        CLEAN.replace("item_id,title", " Item ID ,TITLE"),
        "".join('"' + line.replace(",", '"\t"') + '"\n' for line in CLEAN.splitlines()),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    assert read(tmp_path, content).frame.to_numpy().tolist() == ROWS


def test_every_kind_of_file_keeps_ids_as_text(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["item_id", "title"])
    files = {
        "items.CSV.gz": gzip.compress(CLEAN.encode()),
        "items.parquet": frame.to_parquet(),
        "items.jsonl": frame.to_json(orient="records", lines=True),
    }
    for name, content in files.items():
        assert read(tmp_path, content, name).frame.to_numpy().tolist() == ROWS


def test_json_numbers_keep_their_spelling(tmp_path):
    table = read(tmp_path, '{"item_id": 250.10, "title": null}\n\n{"item_id": 12345678901234567890}', "items.jsonl")
    assert table.frame.to_dict("index") == {
        1: {"item_id": "250.10", "title": ""},
        3: {"item_id": "12345678901234567890", "title": ""},
    }


def test_ids_that_pandas_turned_into_floats_are_whole_again():
    table = read_table(pd.DataFrame({"item_id": [7, None], "title": ["a", "b"]}), SPEC)
    assert table["item_id"].tolist() == ["7", ""]


def test_a_tsv_quote_that_never_closes_swallows_no_row(tmp_path):
    table = read(tmp_path, 'item_id\ttitle\n1\t"Open\n2\t"Say ""hi"""\n3\tthird\n', "items.tsv")
    assert table["title"].tolist() == ['"Open', 'Say "hi"', "third"]


def test_a_renamed_column_wins_over_one_with_our_name(tmp_path):
    assert read(tmp_path, "sku,item_id,title\na,b,c\n", item_id="SKU")["item_id"].tolist() == ["a"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "sku,title\n1,a\n", "no column 'item_id'. Its columns are: sku, title.*--column item_id="),
        ("a.csv", "P1234,a\n", "It may lack a header line"),
        ("a.csv", "item_id,title,Title\n1,a,b\n", "two columns named"),
        ("a.csv", "item_id,title\n1,a\n2,b,c\n", "row 3 has more than 2 cells"),
        ("a.csv", "item_id,title\n1,a,b,c\n", "row 2 has more than 2 cells"),
        ("a.csv", 'item_id,title\n1,a\n2,"b\n3,c\n', "row 3: a quote is opened and never closed"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ("a.csv", CLEAN + "a\0b,c\n", "row 6 holds a NUL"),
        ("a.csv", "item_id,title\n1.23457E+11,a\n", "row 2: 'item_id' is like 1.23E"),
        ("a.xlsx", CLEAN, "Cannot read the workbook"),
        ("a.csv", "ProductID,Name\n1,a\n", "Perhaps you need --column item_id=ProductID --column title=Name"),
        ("a.csv", "movieId,userId\n1,a\n", "--format movielens"),
        ("a.parquet", "not parquet", "not a whole Parquet file"),
        ("a.jsonl", '{"item_id": "1", "title": "a"}\n[1]', "row 2 is not a JSON object"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    ("cell", "size", "message"),
    [
        ("title", MAX_CELL, "'title' has more than"),
        ("item_id", MAX_ID, "'item_id' has more than"),
        ("title", 2 * MAX_LINE, "line ends"),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_cell_or_line_past_its_limit_is_refused(tmp_path, name, cell, size, message):
    frame = pd.DataFrame([{"item_id": "1", "title": "a"} | {cell: "x" * (size + 1)}])
    with pytest.raises(UserError, match=message):
        read(
            tmp_path,
            frame.to_csv(index=False) if name == "a.csv" else frame.to_json(orient="records", lines=True),
            name,
        )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_is_read_wherever_in_a_long_file_it_falls(tmp_path, encoding):
    content = "item_id,title\n" + "1,plain\n" * 140_000 + "2,ééééééé\n" * 200_000
    assert set(read(tmp_path, content.encode(encoding))["title"]) == {"plain", "ééééééé"}


def test_a_workbooks_merged_cells_and_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in (["item_id", "title"], [7, "a"], [None, "b"], ["007", True]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", SPEC)
    assert (table.frame.to_numpy().tolist(), table.stored_as_numbers) == (
        [["7", "a"], ["7", "b"], ["007", "True"]],
        {"item_id"},
    )
    book.copy_worksheet(book.active)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="could both be the table"):
        read_table(tmp_path / "a.xlsx", SPEC)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1 234,5", "\u22122"], [1234.5, -2]),
        (["1.234", "2"], [1.234, 2]),
        (["1,234", "2"], None),
        (["1,5", "2.5"], None),
    ],
)
def test_the_column_decides_what_a_comma_marks(cells, expected):
    table = read_table(pd.DataFrame({"item_id": "1", "title": cells}), SPEC)
    if expected:
        assert table.numbers("title").tolist() == expected
    else:
        with pytest.raises(UserError, match="decimals or thousands"):
            table.numbers("title")


def test_a_column_that_a_join_gave_twice_is_read_once(tmp_path):
    table = read(tmp_path, "item_id,title,Title\n1,a,a\n2,b,b\n")
    assert table.frame.to_dict("list") == {"item_id": ["1", "2"], "title": ["a", "b"]}


def test_a_tsv_cell_of_several_lines_is_read_whole_or_refused(tmp_path, monkeypatch):
    content = 'item_id\ttitle\n1\tplain\n2\t"HISTORY:\r\nSays ""no"".\n"\n3\tlast\n'
    assert read(tmp_path, content, "items.tsv")["title"].tolist() == ["plain", 'HISTORY:\r\nSays "no".', "last"]
    monkeypatch.setattr("heedful.tables.delimited.HEADER_SEARCH_CHARACTERS", 16)
    with pytest.raises(UserError, match="a quoted cell holds a line break"):
        read(tmp_path, content, "items.tsv")


@pytest.mark.parametrize(("title", "encoding"), [("患者今天来院复查", "gbk"), ("Война и мир Толстого", "cp1251")])
def test_another_script_is_not_read_as_windows_1252(tmp_path, title, encoding):
    with pytest.raises(UserError, match="not text in UTF-8"):
        read(tmp_path, f"item_id,title\n1,{title}\n".encode(encoding))
