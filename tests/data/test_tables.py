import gzip
import math
import re

import numpy as np
import openpyxl
import pytest

from gt_jax.data.config import Limits
from gt_jax.data.opening import text_lines
from gt_jax.data.tables import open_table
from gt_jax.data.tables.cells import parse_numbers
from gt_jax.errors import InputError

PLAIN = "id,name,value\n001,café,1\n002,b,2\n"
COLUMNS = {"id": ["001", "002"], "name": ["café", "b"], "value": ["1", "2"]}
LIMITS = Limits()


def read(tmp_path, content, limits=LIMITS):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return open_table(path, limits).gather()


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        *(PLAIN.replace(",", separator) for separator in (";", "\t", "|", " ", " , ")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",,\n")),
        gzip.compress(PLAIN.encode(), mtime=0),
        PLAIN.rstrip(),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Results,,\n,,\n" + PLAIN,
        "# made by a tool, version 2, today\n" + PLAIN,
        re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN),
    ],
)
def test_every_dialect_gives_the_same_table(tmp_path, content):
    assert read(tmp_path, content).columns == COLUMNS


def test_lines_count_blank_rows_and_cells_that_span_lines(tmp_path):
    table = read(tmp_path, 'a,b\n\n1,"two\nlines"\n3\n')
    assert list(table.lines) == [3, 5]
    assert table.columns == {"a": ["1", "3"], "b": ["two\nlines", ""]}


def test_unnamed_and_repeated_columns_get_names(tmp_path):
    assert read(tmp_path, ",y,y\n0,1,2\n").header == ["column_1", "y", "y (2)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),
        (b"\x89PNG\0\0\1\2", "line 1 is not text"),
        (b"PK\3\4 and nothing more", "not a readable workbook"),
        ('a,b\n1,"open\n2,x\n3,y\n', "line 2 opens a quotation mark"),
        ('a,b\n1,"open\n2,"x"\n3,y\n', "line 2 opens a quotation mark"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "assay.csv").write_text(PLAIN)
    with pytest.raises(InputError, match=r"Did you mean 'assay\.csv'"):
        list(text_lines(tmp_path / "asay.csv", LIMITS))


def test_limits_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"line 2 .* data\.limits\.max_line_bytes"):
        read(tmp_path, "a\n" + "x" * 101, Limits(max_line_bytes=100))
    assert read(tmp_path, "a\n" + "x" * 100 + "\n", Limits(max_line_bytes=100)).header == ["a"]
    with pytest.raises(InputError, match=r"data\.limits\.max_unpacked_bytes"):
        read(tmp_path, gzip.compress(b"a\n" * 10**6), Limits(max_unpacked_bytes=10**5))


def test_a_cell_may_be_longer_than_the_csv_module_allows(tmp_path):
    assert len(read(tmp_path, "a,b\n1," + "x" * 200_000).columns["b"][0]) == 200_000


def test_a_workbook_is_read_from_the_sheet_with_the_known_column(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the assay"])
    sheet = book.create_sheet("data")
    for row in (["Title"], [], ["id", "smiles", "y"], [1, "CC", -0.31], [2, "CO", None]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(path := tmp_path / "book.xlsx")
    table = open_table(path, LIMITS, re.compile("smiles")).gather()
    assert table.columns == {"id": ["001", "2"], "smiles": ["CC", "CO"], "y": ["-0.31", ""]}
    assert list(table.lines) == [4, 5]
    with pytest.raises(InputError, match="max_unpacked_bytes"):
        open_table(path, Limits(max_unpacked_bytes=1000)).gather()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-0,31", "1,234", "2"], [-0.31, 1.234, 2]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1.234", "\u22122"], [1.234, -2]),
        (["1\xa0234,5", "1,5E-3"], [1234.5, 0.0015]),
        (["", "NA", "n/a", "NaN", "#N/A", "-", "None", "n.d.", "#DIV/0!"], [math.nan] * 9),
    ],
)
def test_numbers_in_any_spelling(cells, expected):
    values, problems = parse_numbers(cells)
    np.testing.assert_array_equal(values, expected)
    assert not problems


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("1,234", "could be 1.234 or 1234"),
        (">3", "is a bound"),
        ("inf", "infinite"),
        ("1e60", "too large"),
        ("1_000", "not a number"),
        ("5 nM", "not a number"),
    ],
)
def test_a_doubtful_number_is_not_guessed(cell, problem):
    values, problems = parse_numbers(["7", cell])
    np.testing.assert_array_equal(values, [7, math.nan])
    assert problem in problems[1]
