"""Worksheets: their selection, merged cells, error cells and damaged files."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

VALUES = [[1.0, 2.0], [1.2, 2.2], [0.8, 1.8], [9.0, 8.0], [9.2, 8.2], [8.8, 7.8]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.xlsx"


def build_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def test_table_at_an_offset_on_the_only_sheet_with_numbers(read_table, tmp_path):
    workbook = build_workbook([["About these data"]])
    sheet = workbook.create_sheet("Data")
    sheet["B2"] = "Field study"
    sheet.merge_cells("B2:D2")
    rows = [["group", "mass", "length"], *([i % 2, *row] for i, row in enumerate(VALUES))]
    rows[2][2] = "2,2"
    for line, row in enumerate(rows, 4):
        for column, value in enumerate(row, 2):
            sheet.cell(line, column, value)
    workbook.save(path := tmp_path / "study.XLSX")
    data = read_table(path, label="group")
    assert (data.values.tolist(), data.labels.tolist()) == (VALUES, list("010101"))
    assert data.lines.tolist() == [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("offset", [0, 2])
@pytest.mark.parametrize("second_level", [range(6), [1, 2, 3] * 2])
def test_merged_labels_apply_to_every_row(read_table, path, offset, second_level):
    index = pd.MultiIndex.from_arrays([list("aaabbb"), second_level], names=["group", "plant"])
    frame = pd.DataFrame(VALUES, index, ["x", "y"])
    frame.to_excel(path, startrow=offset, startcol=offset, merge_cells=True)
    assert openpyxl.load_workbook(path).active.merged_cells.ranges
    data = read_table(path, label="group")
    assert (data.values.tolist(), data.labels.tolist()) == (VALUES, list("aaabbb"))


def test_merged_labels_in_an_opendocument_file(read_table, tmp_path):
    def format_row(*cells):
        padding = '<table:table-cell table:number-columns-repeated="2"/>'
        return f"<table:table-row>{padding}{''.join(cells)}</table:table-row>"

    def format_cell(value, height=1):
        kind = "string" if isinstance(value, str) else f'float" office:value="{value}'
        return (
            f'<table:table-cell office:value-type="{kind}" table:number-rows-spanned="{height}">'
            f"<text:p>{value}</text:p></table:table-cell>"
        )

    rows = [format_row(*map(format_cell, "gxy"))]
    for label, values in zip("a  b  ", VALUES, strict=True):
        first = "<table:covered-table-cell/>" if label == " " else format_cell(label, height=3)
        rows.append(format_row(first, *map(format_cell, values)))
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "study.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            '<table:table table:name="Data"><table:table-row table:number-rows-repeated="2">'
            f"<table:table-cell/></table:table-row>{''.join(rows)}</table:table>"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    data = read_table(path, label="g")
    assert (data.values.tolist(), data.labels.tolist()) == (VALUES, list("aaabbb"))


def test_record_that_spans_two_rows_is_not_duplicated(read_table, path):
    workbook = build_workbook([["x", "y"], VALUES[0], [], *VALUES[1:]])
    for cells in ("A2:A3", "B2:B3"):
        workbook.active.merge_cells(cells)
    workbook.save(path)
    data = read_table(path)
    assert data.values[data.used_indices].tolist() == VALUES


def test_merged_header_cells(read_table, path):
    rows = [[group, *row] for group, row in zip("aaabbb", VALUES, strict=True)]
    workbook = build_workbook([["group", "Size"], [None, "x", "y"], *rows])
    workbook.active.merge_cells("A1:A2")
    workbook.active.merge_cells("B1:C1")
    workbook.save(path)
    data = read_table(path, label="group")
    assert (data.columns, data.values.tolist()) == (["x", "y"], VALUES)


def test_default_pandas_header(read_table, path):
    pd.DataFrame(VALUES).to_excel(path)
    assert read_table(path).values.tolist() == VALUES


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#REF!"])
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("row", [0, 3, 5])
def test_error_cells_are_missing_values(read_table, path, error, width, row):
    expected = np.array(VALUES)[:, :width]
    rows = expected.tolist()
    rows[row], expected[row] = [error] * width, np.nan
    build_workbook([["x", "y"][:width], *rows]).save(path)
    data = read_table(path)
    np.testing.assert_array_equal(data.values, expected)
    assert data.notes[0].startswith("Left out 1 of 6 rows for missing values")


def test_error_cell_is_not_a_group(read_table, path):
    build_workbook([["g", "x"], ["a", 1.5], ["#REF!", 2], ["b", 3], ["b", 7]]).save(path)
    assert read_table(path, label="g").status.tolist() == ["used", "missing value", "used", "used"]
    assert read_table("g,x\na,1.5\n#REF!,2\nb,3\nb,7\n", label="g").used_indices.tolist() == [
        0,
        2,
        3,
    ]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_on_request(read_table, path, state):
    workbook = build_workbook([["rate"], [0.1], [0.2]])
    workbook.active.title, workbook.active.sheet_state = "Lookup", state
    workbook.active = sheet = workbook.create_sheet("Data")
    for row in [["x", "y"], *VALUES]:
        sheet.append(row)
    workbook.save(path)
    assert read_table(path).values.tolist() == VALUES
    assert read_table(path, sheet="Lookup").columns == ["rate"]


def test_sheet_advice_works(read_with_arguments, path):
    workbook = build_workbook([["x", "y"], *VALUES])
    workbook.copy_worksheet(workbook.active)
    workbook.save(path)
    with pytest.raises(ValueError, match=r"'Sheet', 'Sheet Copy'.*--sheet"):
        read_with_arguments(path)
    with pytest.raises(ValueError, match=r"one of \['Sheet', 'Sheet Copy'\]; got 'Copy'"):
        read_with_arguments(path, "--sheet Copy")
    assert read_with_arguments(path, "--sheet 'Sheet Copy'").values.tolist() == VALUES


@pytest.mark.parametrize(
    ("value", "number_format"),
    [(3e9, "[h]:mm:ss"), (-1e300, "yyyy-mm-dd")],
    ids=["OverflowError", "panic"],
)
def test_calamine_failure_is_a_message(read_table, path, value, number_format):
    workbook = build_workbook([["x", "y"], *VALUES, [value, 1]])
    workbook.active["A8"].number_format = number_format
    workbook.save(path)
    with pytest.raises(ValueError, match=r"cannot be read as a spreadsheet.*save it as CSV"):
        read_table(path)


def test_advice_for_a_wrong_suffix_works(read_table, path):
    path.write_text("x\n1.5\n3\n")
    with pytest.raises(ValueError, match=r"ends in \.csv"):
        read_table(path)
    text_path = path.rename(path.with_suffix(".csv"))
    assert read_table(text_path).columns == ["x"]
    build_workbook([["x", "y"], *VALUES]).save(text_path)
    with pytest.raises(ValueError, match=r"ends in \.xlsx"):
        read_table(text_path)
    assert read_table(text_path.rename(path)).values.tolist() == VALUES
