"""A worksheet as a grid, read by calamine."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice
lazy from xml.etree import ElementTree
lazy from zipfile import ZipFile

lazy from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from twomeans.tables.cells import Cell, Kind, find_cells
from twomeans.tables.grid import SAMPLE_SIZE, Grid, check_cell_count

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# The first and the last (row, column), from 0.
type CellRange = tuple[tuple[int, int], tuple[int, int]]


def read_spreadsheet(content: bytes, suffix: str, sheet: str | None) -> Grid:
    """Read `sheet`, or else the only visible sheet that contains numbers."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = SheetVisibleEnum.Visible
        names = [
            item.name
            for item in workbook.sheets_metadata
            if item.name == sheet or (sheet is None and item.visible == visible)
        ]
        grids, is_ods = {}, suffix == ".ods"
        for name in names:
            data = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
            ranges = _find_ods_ranges(content, name) if is_ods else data.merged_cell_ranges
            grids[name] = _read_sheet(data, ranges)
    except KeyboardInterrupt, SystemExit, ValueError:
        raise
    except BaseException as error:  # a Rust panic is no Exception, and cannot be imported
        raise ValueError(
            f"the file cannot be read as a spreadsheet ({error}); save it as CSV, with a name "
            "that ends in .csv"
        ) from None
    if not names:
        raise ValueError(f"--sheet must be one of {workbook.sheet_names}; got {sheet!r}")
    samples = {name: islice(grid.rows.values(), SAMPLE_SIZE) for name, grid in grids.items()}
    candidates = [x for x in names if sum(len(find_cells(y, Kind.NUMBER)) for y in samples[x]) > 1]
    if len(candidates) > 1:
        raise ValueError(f"the sheets {candidates} all contain numbers; choose one with --sheet")
    return grids[(candidates or names)[0]]


def _read_sheet(sheet: CalamineSheet, merged_ranges: Iterable[CellRange]) -> Grid:
    check_cell_count(sheet.height * sheet.width)
    top, left = sheet.start or (0, 0)
    rows = [list(map(_convert_cell, row)) for row in sheet.to_python(preserve_errors=True)]
    # A merged cell applies to every row that it spans, but is not repeated across columns.
    for (first_row, column), (last_row, _) in merged_ranges:
        if first_row >= top and 0 <= column - left < sheet.width:
            for row in rows[first_row - top : last_row - top + 1]:
                if row.count("") < len(row):  # filling an empty row would duplicate a record
                    row[column - left] = rows[first_row - top][column - left]
    return Grid(enumerate(rows, top + 1), None)


def _find_ods_ranges(content: bytes, name: str) -> Iterator[CellRange]:
    """Yield the vertically merged ranges of the sheet `name`. calamine omits them for ODS."""
    xml = ZipFile(io.BytesIO(content)).read("content.xml")
    tables = ElementTree.fromstring(xml).iter(f"{_ODS}table") if b"rows-spanned" in xml else ()
    top, table = 0, next((x for x in tables if x.get(f"{_ODS}name") == name), None)
    for row in () if table is None else table.iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                yield (top, left), (top + height - 1, left)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _convert_cell(value: object) -> Cell:
    if type(value) is float or type(value) is int:  # not bool
        return float(value)
    return "#N/A" if isinstance(value, CellError) else str(value)
