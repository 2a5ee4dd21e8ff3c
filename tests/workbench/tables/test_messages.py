"""Each error names its cause, and its advice works when it is followed."""

import re

import numpy as np
import pytest

from twomeans.tables import dataset, grid

CLEAN = "g,x,y\na,1.5,2\nb,980,4\na,5,6.5\nb,7,8\n"
FIRST_COLUMN = [1.5, 980, 5, 7]
SHORT_HEADER = "x,y\n12,7,43\n15,6,5\n"
QUOTED_LINES = 'x,note\n1.5,"\n3,"\n4,dry\n'
LAST_ROW_MAX = "name,x\nAnn,1.5\nBo,3\nMax,4\n"


@pytest.mark.parametrize(
    ("content", "advice", "expected"),
    [
        ("x;y\n1.234;5\n2.345;6\n", "--decimal comma", [1234, 2345]),
        ("x;y\n1.234;5\n2.345;6\n", "--decimal point", [1.234, 2.345]),
        ("x\ty\n1,234\t5\n2,345\t6\n", "--decimal point", [1234, 2345]),
        ("7,43\n6,5\n", "--separator comma", [7, 6]),
        ("Jump, m\n7,43\n6,5\n", "--separator tab", [7.43, 6.5]),
        ("7 430\n6 500\n", "--separator space", [7, 6]),
        ("7 430\n6 500\n", "--separator tab", [7430, 6500]),
        ("x,y\nkg,cm\n1.5,2\n3,4\n", "--header-line 1", [1.5, 3]),
        ("x,y\nkg,cm\n1.5,2\n3,4\n", "--header-line 2", [1.5, 3]),
        ("0,1\n1.5,2\n3,4\n", "--header-line 1", [1.5, 3]),
        ("0,1\n1.5,2\n3,4\n", "--header-line 0", [0, 1.5, 3]),
        ("# 0 1\n1.5 2\n3 4\n", "--header-line 1", [1.5, 3]),
        ("# 0 1\n1.5 2\n3 4\n", "--header-line 0", [1.5, 3]),
        ("# 0,1\n1.5,2\n3,4\n", "--header-line 0", [1.5, 3]),
        ("g,2020\na,1\na,2\nb,3\nb,4\n", "--header-line 1", [1, 2, 3, 4]),
        ("n,400,450\nA,1,5\nB,2,6\n", "--header-line 1", [1, 2]),
        (",5.5\n3,4\n7,8.5\n", "--header-line 0", [np.nan, 3, 7]),
        (",5.5\n3,4\n7,8.5\n", "--header-line 1", [4, 8.5]),
        (SHORT_HEADER, "--decimal point", [7, 6]),
        (SHORT_HEADER, "--header-line 0", [12, 15]),
        ("x,y\n1.5,2,7\n3,4,8\n", "--header-line 0", [1.5, 3]),
        ("body mass height\n1.5 2\n3 4\n", "--header-line 0", [1.5, 3]),
        ("é\n1\n2\n".encode("cp1252"), "--encoding cp1252", [1, 2]),
        ("x\n1\n2\n".encode("utf-16"), "--encoding utf-16", [1, 2]),
        (QUOTED_LINES, "--no-quotes", [1.5, 3, 4]),
        (QUOTED_LINES, "--quotes", [1.5, 4]),
        ('x,note\n1.5,"wet\n3,dry\n', "--no-quotes", [1.5, 3]),
        (LAST_ROW_MAX, "--summary-lines 4", [1.5, 3]),
        (LAST_ROW_MAX, "--summary-lines 0", [1.5, 3, 4]),
    ],
)
def test_suggested_option_works_verbatim(read_with_arguments, content, advice, expected):
    with pytest.raises(ValueError, match=re.escape(advice)):
        read_with_arguments(content)
    np.testing.assert_array_equal(read_with_arguments(content, advice).values[:, 0], expected)


@pytest.mark.parametrize(
    ("content", "arguments", "message", "corrected", "expected"),
    [
        ("x,y\n1.5,2 kg\n3,4 kg\n", "", "column y.*other --columns", "--columns x", [1.5, 3]),
        ("x,y\n1.5,NA\n3,4\n", "", r"two rows.*y \(1\).*other --columns", "--columns x", [1.5, 3]),
        (",y\n9.5,2\n3,4\n", "", "may be row names.*--columns", "--columns y", [2, 4]),
        (",y\n9.5,2\n3,4\n", "", "column #1", "--columns 'column #1,y'", [9.5, 3]),
        ("id,g\n7,a\n9,b\n", "", "--columns can select", "--columns id", [7, 9]),
        ("x:y\n1.5:2\n3:4\n", "", "give --separator", "--separator :", [1.5, 3]),
        ("x,x\n1.5,2\n3,4\n", "--columns x", "x #1, x #2", "--columns 'x #2'", [2, 4]),
        (CLEAN, "--label sex", "one of the columns: g, x, y", "--label g", FIRST_COLUMN),
        (CLEAN, "--columns x,X", "each measurement once", "--columns x", FIRST_COLUMN),
        (CLEAN, "--groups a,b", "needs --label", "--groups a,b --label g", FIRST_COLUMN),
        (
            CLEAN,
            "--label g --groups a",
            "two values of g: a, b",
            "--label g --groups a,b",
            FIRST_COLUMN,
        ),
        (CLEAN, "--separator ab", "or one of tab.*comma", "--separator comma", FIRST_COLUMN),
        (CLEAN, "--decimal dot", "point or comma", "--decimal point", FIRST_COLUMN),
        (
            CLEAN + "c,1,2\n",
            "--label g",
            r"'a' \(2 rows\), 'b' \(2 rows\), 'c' \(line 6\); choose two with --groups",
            "--label g --groups a,b",
            [*FIRST_COLUMN, 1],
        ),
        (
            "g,x,y\na,1.5,2\na,3,4\nb,5,NA\n",
            "--label g",
            "group 'b'.*other --columns",
            "--label g --columns x",
            [1.5, 3, 5],
        ),
    ],
)
def test_corrected_option_works(
    read_with_arguments, content, arguments, message, corrected, expected
):
    with pytest.raises(ValueError, match=message):
        read_with_arguments(content, arguments)
    assert read_with_arguments(content, corrected).values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("content", "message", "old", "new", "expected"),
    [
        *(
            (CLEAN.replace("980", cell), "line 3, column x.*write NA", cell, "NA", np.nan)
            for cell in ["98O", "9_80", "10²", "1e999", "<0.5", "inf"]
        ),
        (CLEAN.replace("980", '"9,8"'), "line 3.*mark '.'; correct it", '"9,8"', "9.8", 9.8),
        (CLEAN.replace("980", "1,980"), "line 3 has 4.*quote", "1,980", '"1,980"', 1980),
        ("g,x\nM,7,43\nF,6,5\n", "line 2 has 3.*quote", r"(\d,\d+)", r'"\1"', 6.5),
        ("x y\n1.5 2\n4\n5 6\n", "line 3 has 1.*write NA", "4", "NA 4", np.nan),
        ("body mass y\n1.5 2\n3 4\n", "quote cells", "body mass", '"body mass"', 3),
        (CLEAN.replace("b,980", '"b,980'), "line 3.*correct it", '"', "", 980),
        ("x;y;z\n1,5;1.5;1,234\n2,5;3;4\n", "use one decimal mark", r"\.", ",", 2.5),
    ],
)
def test_suggested_edit_works(read_table, content, message, old, new, expected):
    with pytest.raises(ValueError, match=message):
        read_table(content)
    np.testing.assert_equal(read_table(re.sub(old, new, content)).values[1, 0], expected)


@pytest.mark.parametrize(
    "footer", ["Total,1,1\n", f"Z,{sum(range(3, 36, 3))},{sum(i * i for i in range(1, 12))}\n"]
)
def test_advice_in_a_note_works(read_with_arguments, footer):
    content = "name,x,y\n" + "".join(f"P{i},{3 * i},{i * i}\n" for i in range(1, 12)) + footer
    data = read_with_arguments(content)
    advice = re.search(r"--summary-lines \d+", " ".join(data.notes))[0]
    assert (len(data.values), len(read_with_arguments(content, advice).values)) == (11, 12)


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", "", "empty"),
        ("x,y\n", "", "a single line"),
        ("x,y\na,b\n", "", "no numeric column"),
        (",name\n0,a\n1,b\n2,c\n", "", r"no measurements: column #1 \(identifier\)"),
        (CLEAN.replace("1.5", "high"), "", "line 2, column x, contains 'high'"),
        (CLEAN.replace("b,", "a,"), "--label g", "exactly two values, but has 1"),
        (CLEAN, "--columns g", "line 2, column g"),
        (CLEAN, "--sheet A", "--sheet is for spreadsheets"),
        (CLEAN, "--encoding klingon", "not a known text encoding"),
        (CLEAN, "--header-line 99", "--header-line 99 is blank or has no rows below"),
        (CLEAN, "--summary-lines 1", "--summary-lines 1 is blank or not a row"),
        (CLEAN, "--summary-lines 2,3,4,5", "no rows of data"),
    ],
)
def test_error_names_its_cause(read_with_arguments, content, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_with_arguments(content, arguments)


def test_limits_are_enforced(read_table, monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="cannot read"):
        read_table(tmp_path)
    monkeypatch.setattr(grid, "MAX_CELLS", 10)
    with pytest.raises(ValueError, match="limit of 10 cells"):
        read_table(CLEAN)
    monkeypatch.setattr(dataset, "MAX_TEXT_BYTES", 20)
    with pytest.raises(ValueError, match=r"limit of \d+ MB"):
        read_table(CLEAN)
