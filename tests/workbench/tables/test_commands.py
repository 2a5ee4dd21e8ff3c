"""`twomeans fit` and `twomeans diagnose`: what they print and write, in the user's row numbers."""

import json

import numpy as np
import pandas as pd
import pytest

import twomeans as tm
from twomeans.tables.example import FAULTY_ROW

# A title, a blank line and a missing value, so that lines, rows and array indices all differ.
JUMPS = """Spring meeting

sex;jump
F;NA
F;5,9
F;6,0

F;6,1
F;6,3
F;4,2
M;7,0
M;7,1
M;7,3
M;7,4
"""
USED = np.array([5.9, 6.0, 6.1, 6.3, 4.2, 7.0, 7.1, 7.3, 7.4])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jumps.csv").write_text(JUMPS)
    return tmp_path


def test_fit_reports_in_the_numbers_of_the_file(cli):
    result = cli("fit", "jumps.csv", "--label", "sex", "--trim", "0.1", "--json")
    summary = json.loads(result.out)
    assert np.ravel(summary["centers"]) == pytest.approx([6.075, 7.2])
    assert (summary["trimmed_rows"], summary["rows_left_out"], summary["error_rate"]) == (
        [6],
        [1],
        0,
    )
    assert "Left out 1 of 10 rows for missing values in jump (1): row 1." in result.err
    rows = pd.read_csv("jumps-twomeans/fit.csv", index_col="row")
    assert rows.line.tolist() == [4, 5, 6, *range(8, 15)]
    assert rows.status[1] == "missing value"
    assert rows.cluster[1:].tolist() == [0, 0, 0, 0, -1, 1, 1, 1, 1]
    assert rows.distance[6] == pytest.approx(6.075 - 4.2)


def test_diagnose_reports_in_the_numbers_of_the_file(cli, working_directory):
    result = cli("diagnose", "jumps.csv", "--label", "sex", "--format", "svg", "--out", "out")
    expected = tm.diagnose(USED, list("FFFFFMMMM"))
    assert expected.ranking[0] == 4
    assert result.out.splitlines()[3].split()[:5] == ["1", "6", "10", "F", "4.2"]
    assert "row 6 (line 10)" in (working_directory / "out/diagnostic.svg").read_text()
    rows = pd.read_csv("out/rows.csv")
    assert rows["rank"][1:].tolist() == (expected.ranking.argsort() + 1).tolist()
    assert rows.score[1:].to_numpy() == pytest.approx(expected.scores)
    assert (rows.misclassified == "yes").sum() == round(9 * expected.error_rate)
    curves = pd.read_csv("out/curves.csv", index_col="rows").drop(columns="rank").sort_index()
    assert curves.index.tolist() == list(range(2, 11))
    assert curves.columns.astype(float).to_numpy() == pytest.approx(expected.shifts)
    assert curves.to_numpy().tolist() == expected.curves.tolist()


def test_sets_of_rows_with_given_shifts_and_estimated_groups(cli):
    result = cli("diagnose", "jumps.csv", "--group-size", 2, "--shifts", "-2,3,11", "--json")
    expected = tm.diagnose(USED, group_size=2, shifts=np.linspace(-2, 3, 11))
    leading = (expected.subsets[expected.ranking[0]] + 2).tolist()
    assert json.loads(result.out)["leaders"][0]["rows"] == leading
    rows = pd.read_csv("jumps-twomeans/rows.csv")
    assert rows.row[rows["rank"] == 1].tolist() == leading


def test_the_example_needs_no_file_and_standardizing_keeps_its_units(cli):
    assert json.loads(cli("diagnose", "--example", "--json").out)["leaders"][0]["rows"] == [
        FAULTY_ROW
    ]
    summary = json.loads(cli("fit", "--example", "--standardize", "--json").out)
    table = pd.read_csv("example-twomeans/example.csv").drop(columns="variety")
    scales = table.std().to_numpy()
    expected = tm.TwoMeans().fit(table / scales)
    assert summary["centers"] == pytest.approx(expected.cluster_centers_ * scales)
    assert summary["standard_errors"] == pytest.approx(expected.standard_errors_ * scales)


def test_labels_are_escaped_in_csv(cli, working_directory):
    lines = [f'"{group}",{x}' for group, x in zip(["=1+1", "@A,b"] * 3, USED, strict=False)]
    (working_directory / "odd.csv").write_text("\n".join(["g,$\\frac$ 身長", *lines]), "utf-8")
    assert cli("fit", "odd.csv", "--label", "g").code == 0
    assert set(pd.read_csv("odd-twomeans/fit.csv").group) == {"'=1+1", "'@A,b"}


def test_two_groups_can_be_selected_from_three(cli, working_directory):
    (working_directory / "three.csv").write_text(JUMPS + "X;20,0\nX;21,0\n")
    failed_result = cli("diagnose", "three.csv", "--label", "sex")
    assert failed_result.code == 2
    assert "'F' (6 rows), 'M' (4 rows), 'X' (2 rows); choose two with --groups" in failed_result.err
    summary = json.loads(cli("fit", "three.csv", "--label", "sex", "--groups", "m,f", "--json").out)
    assert summary["rows_left_out"] == [1, 11, 12]


def test_options_resolve_ditto_marks_and_summaries(cli, working_directory):
    (working_directory / "notes.csv").write_text(
        'name,x,note\nA,0,dry\nB,1,"\nC,10,"\nMax,11,wet\n'
    )
    assert "--no-quotes" in cli("fit", "notes.csv").err
    assert "--summary-lines 5" in cli("fit", "notes.csv", "--no-quotes").err
    for lines, centers in [(0, [[0.5], [10.5]]), (5, [[0.5], [10]])]:
        result = cli("fit", "notes.csv", "--no-quotes", "--summary-lines", lines, "--json")
        assert json.loads(result.out)["centers"] == centers


def test_rows_with_flat_curves_are_not_listed(cli, working_directory):
    (working_directory / "flat.csv").write_text("g,x\na,0\na,0.5\na,1\na,4.9\nb,10\nb,10.5\nb,11\n")
    result = cli(
        "diagnose", "flat.csv", "--label=g", "--shifts=-3,3", "--top=7", "--rank-by=shift", "--json"
    )
    curves = pd.read_csv("flat-twomeans/curves.csv", index_col="rows").drop(columns="rank")
    nonzero_rows = curves.index[curves.any(axis=1)].tolist()
    assert 0 < len(nonzero_rows) < 7
    assert [leader["rows"][0] for leader in json.loads(result.out)["leaders"]] == nonzero_rows


def test_centres_far_from_the_origin_are_printed_with_distinct_digits(cli, working_directory):
    (working_directory / "far.csv").write_text(
        "x\n" + "\n".join(str(10**10 + x) for x in (0, 1, 10, 11))
    )
    assert {"10000000000.5", "10000000010.5"} <= set(cli("fit", "far.csv").out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "FILE or --example"),
        (["fit", "absent.csv"], "cannot read absent.csv"),
        (["fit", "jumps.csv", "--format", "gif"], "--format must be one of"),
        (["fit", "jumps.csv", "--groups", "F,M"], "--groups needs --label"),
        (["fit", "jumps.csv", "--out", "."], "twomeans did not write it"),
        (["diagnose", "jumps.csv", "--shifts", "5"], "LOW,HIGH"),
        (["diagnose", "jumps.csv", "--direction", "1,2"], "a number for each of jump"),
    ],
)
def test_errors_leave_the_directory_unchanged(cli, working_directory, arguments, message):
    (working_directory / "fit.csv").write_text("mine")
    result = cli(*arguments)
    assert result.code == 2
    assert message in result.err
    assert {path.name: path.read_text() for path in working_directory.iterdir()} == {
        "fit.csv": "mine",
        "jumps.csv": JUMPS,
    }


@pytest.mark.parametrize(
    ("name", "columns", "row"),
    [("davis", "weight,height", 12), ("longjump1988", "long_jump_m", 58)],
)
def test_known_outliers_rank_first(cli, shared, name, columns, row):
    result = cli(
        "diagnose", shared / f"data/{name}.csv", "--label=sex", "--columns", columns, "--json"
    )
    leader = json.loads(result.out)["leaders"][0]
    assert (leader["rows"], leader["lines"]) == ([row], [row + 1])


def test_fit_writes_centers_settings_and_page_for_three_clusters(cli, working_directory):
    rows = np.random.default_rng(0).normal(np.tile([[0, 0], [9, 0], [4, 9]], (20, 1))).round(3)
    groups = ["a", "b", "<script>"] * 20
    groups[3], rows[7] = "b", [60, 0]
    pd.DataFrame({"g": groups, "=x": rows[:, 0], "y": rows[:, 1]}).to_csv("three.csv", index=False)
    assert "or give --k 3" in cli("fit", "three.csv", "--label", "g").err
    options = ["--k", 3, "--trim", 0.01, "--level", 0.9, "--format", "svg", "--out", "out"]
    assert cli("fit", "three.csv", "--label", "g", *options).code == 0
    expected, output = tm.RobustKMeans(3, trim=0.01).fit(rows), working_directory / "out"
    centers = pd.read_csv(output / "centers.csv")
    assert centers.column[:2].tolist() == ["'=x", "y"]
    limits = expected.compute_intervals(0.9).reshape(-1, 2)
    assert centers[["lower", "upper"]].to_numpy() == pytest.approx(limits)
    summary = json.loads((output / "fit.json").read_text())
    assert (summary["k"], summary["trim"], summary["covariance_method"]) == (3, 0.01, "bootstrap")
    assert [summary["error_rate"], *summary["error_rate_interval"]] == pytest.approx(
        expected.estimate_error_rate(rows, groups, level=0.9)
    )
    table = pd.read_csv(output / "fit.csv")
    assert table.row[table.misclassified == "yes"].tolist() == [4]
    assert table.stability.to_numpy() == pytest.approx(expected.compute_stability(rows))
    page = (output / "fit.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count('src="') == page.count('src="data:image/svg+xml') == 1
