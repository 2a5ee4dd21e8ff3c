"""`twomeans diagnose`: its findings, its files and its page."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import twomeans as tm

NAMES = np.array(["<b>", "=B", "c"])


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """Three groups. Row 1 is incomplete, row 8 has a unit error and row 31 a wrong label."""
    monkeypatch.chdir(tmp_path)
    groups = np.arange(60) % 3
    values = np.random.default_rng(0).normal(20, 1, (60, 2)) + np.outer(groups, [12, 0])
    values[0, 0], values[7, 1], groups[30] = np.nan, 900, 2
    frame = pd.DataFrame({"kind": NAMES[groups], "x": values[:, 0], "y": values[:, 1]}).round(3)
    frame.to_csv("three.csv", index=False, na_rep="NA")
    return frame


def test_files_and_page_report_the_faults_among_three_clusters(cli, table, tmp_path):
    result = cli("diagnose", "three.csv", "--label=kind", "--k=3", "--shifts=-5,5,3", "--out=out")
    assert "which holds only row 8." in result.out
    assert "Suspected mislabels: row 31." in result.out
    summary = json.loads((tmp_path / "out/diagnosis.json").read_text())
    assert (summary["k"], summary["outliers"], summary["removal"]["rows"]) == (3, [8], [8])
    assert summary["mislabels"] == [{"row": 31, "suggested_label": "<b>"}]
    assert summary["removal"]["error_rate"] <= 2 / 59 < 0.3 < summary["error_rate"]

    rows = pd.read_csv("out/rows.csv", index_col="row")
    expected = tm.diagnose(table[["x", "y"]][1:], table.kind[1:], n_clusters=3)
    assert rows.distance[1:].to_numpy() == pytest.approx(expected.distances)
    assert rows.query("outlier == removed == 'yes'").index.tolist() == [8]
    assert rows.suggested_group.dropna().to_dict() == {31: "<b>"}
    assert summary["centers"] == pytest.approx(expected.centers)

    page = (tmp_path / "out/diagnosis.html").read_text()
    assert "which holds only row 8." in page
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/png;base64"] * 3


def test_centres_and_intervals_are_those_of_fit(cli, tmp_path):
    options = "three.csv", "--k=3", "--trim=0.05", "--standardize", "--out=out"
    assert cli("fit", *options).code == cli("diagnose", *options, "--curves=0").code == 0
    text = (tmp_path / "out/diagnosis-centers.csv").read_text()
    assert text == (tmp_path / "out/centers.csv").read_text()
    assert pd.read_csv("out/diagnosis-centers.csv").notna().all(axis=None)


def test_curves_are_for_the_leaders_and_stale_ones_are_deleted(cli, tmp_path):
    options = "diagnose", "three.csv", "--columns=x", "--out=out", "--format=svg"
    cli(*options)
    rows = pd.read_csv("out/rows.csv").dropna(subset="area").sort_values("rank")
    assert rows["rank"].tolist() == list(range(1, 21))
    assert pd.read_csv("out/curves.csv").rows.tolist() == rows.row.tolist()
    assert "Most influential" not in (tmp_path / "out/diagnostic.svg").read_text()
    cli(*options, "--curves=0")
    assert {path.name for path in tmp_path.glob("out/*.svg")} == {"distances.svg"}
    assert not (tmp_path / "out/curves.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label=kind"], "or give --k 3"),
        (["--label=kind", "--k=2"], "give --k 3, or choose 2 with --groups"),
        (["--k=1"], "--k must be an integer from 2"),
        (["--k=60"], "--k must be an integer from 2 to 59"),
        (["--curves=some"], "--curves must be a number of rows, 0 for none, or all"),
        (["--change=5"], "--change must lie strictly between 0 and 1"),
        (["--rank-by=area"], "--rank-by must be one of"),
    ],
)
def test_invalid_option_is_named(cli, arguments, message):
    result = cli("diagnose", "three.csv", *arguments)
    assert (result.code, message in result.err) == (2, True)
