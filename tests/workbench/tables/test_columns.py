"""Indices, identifiers and headers as pandas, R, readr and NumPy write them."""

import io

import numpy as np
import pandas as pd
import pytest

VALUES = [[1.0, 2.0], [9.0, 8.0], [1.2, 2.2], [9.2, 8.2], [0.8, 1.8], [8.8, 7.8]]
FRAME = pd.DataFrame(VALUES, columns=["length", "width"])
INDICES = {
    "from 0": [0, 1, 2, 3, 4, 5],
    "from 1": [1, 2, 3, 4, 5, 6],
    "shuffled": [3, 0, 5, 1, 4, 2],
    "concatenated": [0, 1, 2, 0, 1, 2],
    "filtered": [2, 5, 7, 11, 12, 40],
    "text": ["Ann", "Bo", "Cy", "Di", "Ed", "Fay"],
    "real": [0.5, 1.0, 1.5, 2.0, 2.5, 3.0],
}


def prepend_column(name, values, frame=FRAME):
    return pd.concat([pd.DataFrame({name: values}), frame], axis=1).to_csv(index=False)


def assert_equals_frame(data, names=("length", "width")):
    assert (data.columns, data.values.tolist()) == (list(names), VALUES)


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("names", [["length", "width"], ["0", "1"]])
@pytest.mark.parametrize("separator", ",;\t")
def test_pandas_index_is_not_a_measurement(read_table, index, names, separator):
    content = pd.DataFrame(VALUES, INDICES[index], names).to_csv(sep=separator)
    if index == "real" and names == ["0", "1"]:  # or a first row with a missing value
        with pytest.raises(ValueError, match="--header-line 1"):
            read_table(content)
        assert_equals_frame(read_table(content, header_line=1), names)
    else:
        assert_equals_frame(read_table(content), names)


@pytest.mark.parametrize("names", [["length", "width"], ["0", "1"]])
def test_repeated_pandas_round_trips_add_no_measurement(read_table, names):
    frame = pd.DataFrame(VALUES, INDICES["filtered"], names)
    for _ in range(3):
        frame = pd.read_csv(io.StringIO(frame.to_csv()))
        assert_equals_frame(read_table(frame.to_csv()), names)
    assert_equals_frame(read_table(frame.reset_index().reset_index().to_csv()), names)


@pytest.mark.parametrize("index", ["from 0", "from 1", "shuffled", "concatenated"])
@pytest.mark.parametrize("name", ["X", "X1", "...1", "Zeile", "length_rank"])
def test_row_numbers_are_recognized_under_any_name(read_table, index, name):
    assert_equals_frame(read_table(prepend_column(name, INDICES[index])))
    leading = pd.DataFrame({"": INDICES["from 1"], "site": "north", name: INDICES[index]})
    assert_equals_frame(read_table(pd.concat([leading, FRAME], axis=1).to_csv(index=False)))


@pytest.mark.parametrize(
    "name",
    [
        "X",
        "X.1",
        "X1",
        "...1",
        "Unnamed: 0",
        "ID#",
        "#",
        "#ID",
        "id_no",
        "PatientID",
        "Sample #",
        "No.",
    ],
)
def test_identifier_names_apply_to_integers(read_table, name):
    data = read_table(prepend_column(name, INDICES["filtered"]))
    assert_equals_frame(data)
    assert data.notes[0].endswith(" (identifier).")


@pytest.mark.parametrize(
    "name", ["sample", "year", "month", "index", "ID", "case", "X", "...1", "Unnamed: 0"]
)
@pytest.mark.parametrize("first", ["0.5", "1.234", "2020.25"])
def test_real_values_are_measurements_under_any_name(read_table, name, first):
    data = read_table(prepend_column(name, [first, 2, 3, 4, 5, 6]))
    assert (data.columns, data.values[0, 0]) == ([name, "length", "width"], float(first))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("x\n1\n2\n3\n4\n5\n6\n", ["x"]),
        ("X1,X2\n1,2\n9,8\n2,3\n8,9\n", ["X1", "X2"]),
        ("X,Y\n1,2\n9,8\n2,3\n8,9\n", ["X", "Y"]),
        (prepend_column("count", [1, 2, 3, 7, 8, 9]), ["count", "length", "width"]),
        (prepend_column("treated", [0, 1] * 3), ["treated", "length", "width"]),
        (prepend_column("NO", [12, 40, 7, 9, 31, 8]), ["NO", "length", "width"]),
        (FRAME.assign(dose=range(6)).to_csv(index=False), ["length", "width", "dose"]),
        ("h,w\n" + "".join(f"{58 + i},{115 + 3 * i}\n" for i in range(15)), ["h", "w"]),
    ],
)
def test_integer_measurements_are_kept(read_table, content, names):
    assert read_table(content).columns == names


@pytest.mark.parametrize("seed", range(5))
def test_long_indices_are_distinguished_from_integer_measurements(read_table, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=150)})
    subset = rng.permutation(250)[:150]
    for index in (subset, np.sort(subset), 1001 + np.arange(150)):
        assert read_table(prepend_column("animal", index, frame)).columns == ["x"]
    for scale in (3, 30, 3000):
        mass = np.sort(rng.normal(5 * scale, scale, 150).astype(int))
        assert read_table(prepend_column("mass", mass, frame)).columns == ["mass", "x"]


def test_identifiers_may_contain_text(read_table):
    assert_equals_frame(read_table(prepend_column("id", [11, 12, "12b", 14, "NA", 19])))
    for prefix in ("#", "# "):
        assert_equals_frame(read_table(prepend_column("id", [f"{prefix}{i}" for i in range(6)])))


@pytest.mark.parametrize("index", ["from 1", "filtered", "text"])
@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("names", [["length", "width"], ["length"]])
def test_header_that_is_one_cell_short(read_table, index, separator, names):
    frame = FRAME[names].set_axis(INDICES[index])
    content = frame.to_csv(sep=separator, index_label=False)
    if index == "filtered" and len(names) == 1:  # or a title above two columns
        assert read_table(content, header_line=0).columns == ["1", "2"]
    else:
        data = read_table(content)
        assert (data.columns, data.values.tolist()) == (names, frame.to_numpy().tolist())


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("prefix", ["# ", "#", "## "])
@pytest.mark.parametrize("preamble", ["", "run 7 of the second survey\n", "seed = 3\n"])
def test_commented_header(read_table, separator, prefix, preamble):
    file = io.StringIO()
    header = f"{preamble}length{separator}width"
    np.savetxt(file, VALUES, delimiter=separator, header=header, comments=prefix)
    assert_equals_frame(read_table(file.getvalue()))
    assert_equals_frame(read_table(file.getvalue(), columns=["length", "width"]))
    if prefix == "# ":  # appended by a second call
        assert read_table(file.getvalue() * 2).values.tolist() == VALUES * 2


@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize("header", ["", "length,width\n"])
def test_comments_are_skipped_and_reported(read_table, separator, header):
    lines = FRAME.to_csv(index=False, header=False).splitlines(keepends=True)
    content = "".join(["# made by hand\n", header, *lines[:4], "# 50.5,60\n", *lines[4:], "# end"])
    data = read_table(content.replace(",", separator))
    assert data.values.tolist() == VALUES
    assert data.notes[-1].startswith("Skipped lines 1, ")


def test_name_that_starts_with_a_hash_can_be_selected(read_table):
    data = read_table("# of eggs,mass\n3,1.5\n7,2.5\n", columns=["# of eggs"])
    assert data.values.tolist() == [[3], [7]]


def test_missing_first_value_is_not_an_empty_corner(read_table):
    data = read_table(FRAME.to_csv(header=False, index=False).removeprefix("1.0"))
    np.testing.assert_array_equal(data.values, [[np.nan, 2], *VALUES[1:]])


def test_shared_cases_read_as_the_same_six_rows(read_table, shared):
    paths = [path for path in (shared / "cases").iterdir() if path.suffix != ".md"]
    assert len(paths) >= 7
    for path in paths:
        assert sorted(read_table(path).values.tolist()) == sorted(VALUES), path.name
    labels = read_table(shared / "cases/merged-labels.xlsx", label="group").labels
    assert labels.tolist() == list("aaabbb")
