"""Dialects, titles, footers and missing values of text files."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twomeans.tables import dataset
from twomeans.tables.cells import parse_number

HEADER = "group,mass,length\n"
BODY = "a,1200.5,-0.25\nb,980,1.5\na,1100,2.75\nb,3.5,0.125\na,7,8\nb,9,10\n"
CLEAN = HEADER + BODY
VALUES = [[1200.5, -0.25], [980, 1.5], [1100, 2.75], [3.5, 0.125], [7, 8], [9, 10]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def add_row_numbers(text, template, header=""):
    head, *lines = text.splitlines(keepends=True)
    return header + head + "".join(template.format(i + 1) + line for i, line in enumerate(lines))


SAVED_FORMS = {
    "clean": (CLEAN, 2),
    "Windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), 2),
    "old Mac": (CLEAN.replace("\n", "\r"), 2),
    "tabs": (CLEAN.replace(",", "\t"), 2),
    "pipes": (CLEAN.replace(",", " | "), 2),
    "aligned": (CLEAN.replace(",", "    ").replace("\n", " \n  "), 2),
    "decimal commas": (EUROPEAN, 2),
    "decimal commas and spaces": (EUROPEAN.replace(";", " "), 2),
    "quoted decimal commas": (re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","), 2),
    "thousands": (CLEAN.replace("1200.5", '"1,200.5"').replace("1100", '"1,100"'), 2),
    "European thousands": (EUROPEAN.replace("1200", "1.200").replace("1100", "1.100"), 2),
    "French thousands": (EUROPEAN.replace("1200", "1\u202f200"), 2),
    "typeset": (CLEAN.replace("-", "−").replace("980", "９８０").replace("0.125", "12.5%"), 2),
    "declared separator": ("sep=;\n" + EUROPEAN, 3),
    "title": ("Field study, 2024\n\n" + CLEAN, 4),
    "padded title": ("Field study,,\n,,\n" + CLEAN + ",,\n,,\n", 4),
    "export details": ("Author,Ann\nRows,6\n" + CLEAN, 4),
    "comment": ("# made by hand\n" + CLEAN, 3),
    "title above a column named #": ("By,Ann,in,May\n\n" + add_row_numbers(CLEAN, "{},", "#,"), 4),
    "units": (HEADER + ",kg,cm\n" + BODY, 3),
    "bracketed units": (HEADER + "(name),(kg),(cm)\n" + BODY, 3),
    "grouped header": (",Body,Body\n" + CLEAN, 3),
    "totals": (CLEAN + "Total,3300,22.125\nMean,550,3.7\n\nSource: a survey, 1990\n", 2),
    "repeated header": (CLEAN.replace("a,7,8", HEADER + "a,7,8"), 2),
    "trailing separators": (HEADER + BODY.replace("\n", ",\n"), 2),
    "write.csv": (add_row_numbers(CLEAN, '"{}",', '"",'), 2),
    "write.table": (add_row_numbers(CLEAN.replace(",", " "), '"{}" '), 2),
    "identifiers": (add_row_numbers(CLEAN, "10{},", "PatientID,"), 2),
    "dates": (add_row_numbers(CLEAN, "0{}.02.2024,", "day,"), 2),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_as_the_clean_file(read_table, form):
    content, first_line = SAVED_FORMS[form]
    data = read_table(content, label="Group")
    assert data.columns == ["mass", "length"]
    assert data.values.tolist() == VALUES
    assert data.labels.tolist() == list("ababab")
    assert data.lines[0] == first_line


@pytest.mark.parametrize(
    ("content", "columns", "values"),
    [
        ("g, x, y\na, 77, 182\nb, 58, 161\n", ["x", "y"], [[77, 182], [58, 161]]),
        ("jump\n7,43\n6,5\n", ["jump"], [[7.43], [6.5]]),
        ("long jump\n7.43\n6.5\n", ["long jump"], [[7.43], [6.5]]),
        ("weight,height\n77,182\n58,161\n", ["weight", "height"], [[77, 182], [58, 161]]),
        ("1.5,2\n3,4\n", ["1", "2"], [[1.5, 2], [3, 4]]),
        ("# x y\n1.500 2.000\n3.000 4.000\n", ["x", "y"], [[1.5, 2], [3, 4]]),
        ("# data\n15 2\n3 40\n7 9\n", ["1", "2"], [[15, 2], [3, 40], [7, 9]]),
        ("# made by hand\nx y\n1 1.5 2\n2 3 4\n", ["x", "y"], [[1.5, 2], [3, 4]]),
        ("x y\n1.5 2\n3 4\n\nSource: survey\n", ["x", "y"], [[1.5, 2], [3, 4]]),
        ("x,x\n1.5,2\n3,4\n", ["x #1", "x #2"], [[1.5, 2], [3, 4]]),
        ("x,2020\n1.5,2\n3,4\n", ["x", "2020"], [[1.5, 2], [3, 4]]),
        ("x;y\n1.234;0,5\n2.345;6\n", ["x", "y"], [[1234, 0.5], [2345, 6]]),
        ("By,Ann\nRows,2\n\nx,y\n1.5,2\n3,4\n", ["x", "y"], [[1.5, 2], [3, 4]]),
    ],
)
def test_narrow_tables(read_table, content, columns, values):
    data = read_table(content)
    assert (data.columns, data.values.tolist()) == (columns, values)


def test_incomplete_rows_keep_their_numbers_and_are_reported(read_table):
    content = 'name,g,x\nAnn,,\n"Bo\nb",+,1\n\nCy,-,#DIV/0!\nDi,-,3\nEd,NA,4\nFay,+,5\nGus,,NA\n'
    data = read_table(content, label="g")
    assert data.lines.tolist() == [2, 3, 6, 7, 8, 9, 10]
    assert data.used_indices.tolist() == [1, 3, 5]
    assert "Left out 4 of 7 rows for missing values in x (3), g (3): rows 1, 3, 5, 7." in data.notes


def test_a_row_that_equals_a_header_of_numbers_is_kept(read_table):
    assert read_table("0;1\n0;1\n2;3\n", header_line=1).values.tolist() == [[0, 1], [2, 3]]


def test_a_blank_line_in_a_single_column_is_reported(read_table):
    assert read_table("x\n1\n\n2\n").notes == ["Skipped blank line 3."]


def test_unnamed_totals_are_skipped(read_table):
    rows = "".join(f"{3 * i},{i * i}\n" for i in range(1, 11))
    assert len(read_table(f"x,y\n{rows}165,385\n").values) == 10
    assert len(read_table(f"x,y\n{rows}165,386\n").values) == 11


@pytest.mark.parametrize("columns", [["x"], ["x", "y"]])
@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_row_of_empty_cells_keeps_its_number(read_table, tmp_path, columns, row, suffix):
    frame = pd.DataFrame(VALUES, columns=["x", "y"])[columns]
    frame.iloc[row] = np.nan
    path = tmp_path / f"gap.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, index=False)
    data = read_table(path)
    np.testing.assert_array_equal(data.values, frame)
    assert data.lines.tolist() == [2, 3, 4, 5, 6, 7]
    assert re.fullmatch(f"Left out 1 of 6 rows .*: row {row + 1}.", *data.notes)


def test_blank_lines_and_padding_are_reported(read_table):
    assert read_table("x,y\n1.5,2\n\n3,4\n,\n\n").notes == ["Skipped blank lines 3, 5."]


@pytest.mark.parametrize("marked", [(1,), (1, 2), (0, 5), (1, 2, 4), (0, 1, 3, 4)])
@pytest.mark.parametrize("form", ["{note},{x},{y}", "{x},{note},{y}", "{x};{y};{note}"])
def test_ditto_marks_do_not_merge_rows(read_table, marked, form):
    lines = [form.format(note="note", x="x", y="y")] + [
        form.format(note='"' if i in marked else "dry", x=x, y=y) for i, (x, y) in enumerate(VALUES)
    ]
    with pytest.raises(ValueError, match="--no-quotes"):
        read_table("\n".join(lines))
    assert read_table("\n".join(lines), quotes=False).values.tolist() == VALUES


def test_multiline_cells(read_table):
    content = 'x,y,note\n1.5,2,"wet, cold,\nand {}"\n3,4,dry\n'
    assert read_table(content.format("windy")).lines.tolist() == [2, 4]
    with pytest.raises(ValueError, match=r"line 2 to line 3.* --quotes"):
        read_table(content.format("at noon, 12"))
    assert read_table(content.format("at noon, 12"), quotes=True).lines.tolist() == [2, 4]


PEOPLE = "name,x,y\n" + "".join(f"P{i},{50 + i},{150 + i % 5}\n" for i in range(12))


@pytest.mark.parametrize(
    "footer",
    [
        "Mean,5,1\nStd. dev.,2,1\n",
        "Mean,5,1\nStdev,2,1\nN,6,6\n",
        "Total (n=6),30,6\n",
        ",,\nStatistics,,\nAverage:,5,1\nMax,9,2\nChecked twice,,\n",
    ],
)
@pytest.mark.parametrize(("table", "count"), [(CLEAN, 6), (PEOPLE, 12)])
def test_summaries_are_skipped_and_reported(read_table, table, count, footer):
    data = read_table(table + footer)
    assert len(data.values) == count
    assert any("summaries; --summary-lines 0" in note for note in data.notes)


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (PEOPLE + "Max,80,181\n", [14]),
        (PEOPLE + "Total Recall,80,181\n", [14]),
        (PEOPLE + "Max,80,181\nMean,57,154\n", [14, 15]),
        (PEOPLE + "Mean,55,152\nSpread,3,1\n", [14, 15]),
        (PEOPLE + ",55.5,151.75\n,3.6,1.5\n", [14, 15]),
        (PEOPLE.replace("P2,", "Mean,") + "Mean,55,152\n", [4, 14]),
    ],
)
def test_an_ambiguous_summary_accepts_both_options(read_table, content, lines):
    with pytest.raises(ValueError, match=f"--summary-lines {','.join(map(str, lines))} to"):
        read_table(content)
    all_lines = list(range(2, content.count("\n") + 1))
    assert read_table(content, summary_lines=[0]).lines.tolist() == all_lines
    assert read_table(content, summary_lines=lines).lines.tolist() == sorted(
        {*all_lines} - {*lines}
    )


@pytest.mark.parametrize(
    "content",
    [
        PEOPLE.replace("P5", "Max"),
        PEOPLE + "P12,,\nMax,,\n",
        CLEAN.replace("b,", "average,"),
        CLEAN.replace("b,", "N,"),
        "name,g,x\nAnn,F,1\nBo,M,2\nCy,M,3\nMax,M,4\n",
    ],
)
def test_observations_are_not_classified_as_summaries(read_table, content):
    assert read_table(content).lines.tolist() == list(range(2, content.count("\n") + 1))


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_keep_every_digit(value):
    assert parse_number(repr(value), ".") == value
    assert parse_number(repr(value).replace(".", ","), ",") == value
    assert parse_number(f"{value:,.3f}", ".") == float(f"{value:.3f}")


@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(".,"),
)
def test_any_dialect_round_trips(read_table, seed, p, separator, mark):
    rng = np.random.default_rng(seed)
    values = (rng.standard_normal((12, p)) * 10.0 ** rng.integers(-2, 6, p)).round(4)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["the group", *(f"x; {j}, cm" for j in range(p))])
    for index, row in enumerate(values):
        writer.writerow(
            [["a, b", "c; d"][index % 2], *(f"{x:.4f}".replace(".", mark) for x in row)]
        )
    assert read_table(text.getvalue(), label="the group").values.tolist() == values.tolist()


TOKENS = ["1", "2.5", "3,4", "x", "y", "NA", "Total", ",", ",", ";", " ", '"', "\t", *"\n\n\n"]


@given(st.integers(0, 2**32))
def test_any_text_gives_numbers_or_a_message(read_table, seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        try:
            data = read_table("".join(rng.choice(TOKENS, rng.integers(40))))
        except ValueError as error:
            assert re.search(r"line|column|empty|rows", str(error))
        else:
            assert np.isfinite(data.values[data.used_indices]).all()


def test_real_files_read_as_pandas_reads_them(read_table, shared):
    for path in (shared / "data").glob("*.csv"):
        expected = (
            pd.read_csv(path)
            .select_dtypes("number")
            .drop(columns=["index", "year"], errors="ignore")
        )
        data = read_table(path)
        assert data.columns == list(expected)
        np.testing.assert_allclose(data.values, expected, rtol=1e-15)


IRREGULAR_LINES = {
    "none": "{row}",
    "missing": "a,NA,1",
    "not a number": "a,nan,1",
    "blank": "",
    "spaces": " a , 1.5 , 2",
    "quoted": 'a,"1.5", "2"',
    "spaced quotation": ' "a",1,2',
    "line break": '"a\n",1,2',
    "header": "g,x,y",
    "comment": "# a,1,2",
    "mean": "Mean,1,2",
    "maximum": "Max,1,2",
    "empty cells": ",,",
    "ditto marks": '",1,2\n",3,4',
    "long": "a,1,2,3",
    "short": "a,1",
    "infinite": "a,inf,2",
    "underscore": "a,1_0,2",
    "other mark": 'a,"1§5",2',
}


@pytest.mark.parametrize("dialect", [",.", ";,", " ."])
def test_long_files_read_the_same_in_bulk_and_cell_by_cell(read_table, monkeypatch, dialect):
    marks = str.maketrans(",.§", dialect + {".": ",", ",": "."}[dialect[1]])
    rows = [f"{'ab'[i % 2]},{i / 7 + 1:.2f},{i % 11}" for i in range(260)]
    bulk_row_counts, read_bulk = [], dataset.read_bulk

    def record_bulk_read(*arguments):
        result = read_bulk(*arguments)
        bulk_row_counts.append(len(result[1]))
        return result

    def get_outcome(text, head_lines):
        monkeypatch.setattr(dataset, "HEAD_LINES", head_lines)
        try:
            data = read_table(text, label="g")
        except ValueError as error:
            return str(error)
        return data.values.tobytes(), data.labels.tolist(), data.lines.tolist(), data.notes

    monkeypatch.setattr(dataset, "read_bulk", record_bulk_read)
    for irregular_line in IRREGULAR_LINES.values():
        for row_index in (218, 240, 260):
            lines = [
                "g,x,y",
                *rows[:row_index],
                irregular_line.format(row=rows[0]),
                *rows[row_index:],
                "",
            ]
            text = "\n".join(lines).translate(marks)
            assert get_outcome(text, 220) == get_outcome(text, 1000), (irregular_line, row_index)
    assert bulk_row_counts[:3] == [42, 42, 42]


def test_long_file_without_measurements_is_a_message(read_table):
    with pytest.raises(ValueError, match="no measurements"):
        read_table("name,g\n" + "".join(f"P{i},{i % 2}\n" for i in range(1100)), label="g")


def test_long_file_drops_its_index_and_keeps_a_late_real_sample(read_table):
    frame = pd.DataFrame({"sample": [*range(1099), 0.5], "x": np.arange(1100) % 7})
    data = read_table(frame.rename_axis("Zeile").to_csv(float_format="%g"))
    assert (data.columns, data.values.tolist()) == (["sample", "x"], frame.to_numpy().tolist())
