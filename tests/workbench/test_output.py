import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from twomeans.display import Table
from twomeans.output import MANIFEST_NAME, write_files
from twomeans_derive.typeset import escape_latex

OLD_FILES = {"a": "old", "z": "old"}
NEW_FILES = {"a": "new", "deep/b": "new", "z": "new"}


def read_tree(directory):
    return {
        path.relative_to(directory).as_posix(): path.is_file() and path.read_text()
        for path in directory.rglob("*")
    }


def test_only_unedited_output_files_are_replaced(tmp_path):
    write_files(tmp_path, {"a.csv": "1", "deep/b.csv": "1"})
    write_files(tmp_path, {"a.csv": "2"})
    (tmp_path / "deep/b.csv").write_text("edited")
    (tmp_path / "c.csv").write_text("mine")
    for name in ("deep/b.csv", "c.csv"):
        with pytest.raises(ValueError, match="did not write it"):
            write_files(tmp_path, {"a.csv": "3", name: "3"})
    contents = [(tmp_path / name).read_text() for name in ("a.csv", "deep/b.csv", "c.csv")]
    assert contents == ["2", "edited", "mine"]


def test_ctrl_c_is_deferred_until_all_files_are_written(tmp_path, monkeypatch):
    write = Path.write_bytes

    def interrupt_and_write(path, data):
        signal.raise_signal(signal.SIGINT)
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", interrupt_and_write)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, {"a": "first", "b": "second"})
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", ".twomeans.sha256"}
    assert (tmp_path / "b").read_text() == "second"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no catchable SIGTERM")
def test_sigterm_is_deferred_until_all_files_are_written(tmp_path):
    program = f"""
import signal
from pathlib import Path
from twomeans.output import write_files
replace = Path.replace
Path.replace = lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGTERM))
write_files(Path("killed"), {NEW_FILES})
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path)
    assert run.returncode == -signal.SIGTERM
    write_files(tmp_path / "complete", NEW_FILES)
    assert read_tree(tmp_path / "killed") == read_tree(tmp_path / "complete")


@pytest.mark.parametrize("previous_files", [OLD_FILES, None])
def test_a_file_that_cannot_be_replaced_rolls_back_the_others(
    tmp_path, monkeypatch, previous_files
):
    directory, replace = tmp_path / "new" / "out", Path.replace
    if previous_files:
        write_files(directory, previous_files)
    expected = read_tree(tmp_path)

    def replace_unless_locked(source, target):
        if target.name == "z":
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_locked)
        with pytest.raises(ValueError, match=r"cannot write z in .*Permission denied"):
            write_files(directory, NEW_FILES)
    assert read_tree(tmp_path) == expected
    write_files(directory, NEW_FILES)
    assert NEW_FILES.items() <= read_tree(directory).items()


def test_rerun_succeeds_after_a_failed_rollback(tmp_path, monkeypatch):
    write_files(tmp_path, OLD_FILES)
    replace = Path.replace

    def replace_unless_locked(source, target):
        if target.name == "z" or (target.name == "a" and target.read_text() == "new"):
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_locked)
        with pytest.raises(ValueError, match="cannot write z"):
            write_files(tmp_path, NEW_FILES)
    write_files(tmp_path, OLD_FILES)
    assert OLD_FILES.items() <= read_tree(tmp_path).items()


def test_rerun_succeeds_after_a_kill_at_any_step(tmp_path, monkeypatch):
    directory, replace, snapshots = tmp_path / "out", Path.replace, []
    write_files(directory, OLD_FILES)

    def replace_and_take_snapshot(source, target):
        replace(source, target)
        snapshots.append(shutil.copytree(directory, tmp_path / str(len(snapshots))))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_and_take_snapshot)
        write_files(directory, NEW_FILES)
    assert len(snapshots) == len(NEW_FILES) + 2
    rerun_files = dict.fromkeys(NEW_FILES, "rerun")
    for snapshot in snapshots:
        write_files(snapshot, rerun_files)
        assert rerun_files.items() <= read_tree(snapshot).items()
        assert len((snapshot / MANIFEST_NAME).read_text().splitlines()) == len(NEW_FILES)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot lock a directory")
def test_concurrent_writers_keep_each_others_manifest_entries(tmp_path):
    names = [f"{index}.csv" for index in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: write_files(tmp_path, {name: "first"}), names))
    assert len(write_files(tmp_path, dict.fromkeys(names, "second"))) == len(names)


def test_only_unedited_superseded_files_are_deleted(tmp_path):
    write_files(tmp_path, dict.fromkeys(["old.py", "edited.py", "kept.py", "data.csv"], "1"))
    (tmp_path / "edited.py").write_text("2")
    (tmp_path / "mine.py").write_text("1")
    write_files(tmp_path, {"kept.py": "1"}, superseded=["**/*.py"])
    expected = {"edited.py", "kept.py", "mine.py", "data.csv", MANIFEST_NAME}
    assert read_tree(tmp_path).keys() == expected


def test_commands_rerun_over_a_format_1_directory(cli, root, tmp_path):
    directory = shutil.copytree(root / "tests/fixtures/format1/output", tmp_path / "output")
    stored = json.loads((directory / "curve.json").read_text())
    assert cli("curve", "--delta", "2,3,4", "--out", directory / "curve.json").code == 0
    current = json.loads((directory / "curve.json").read_text())
    assert current.keys() >= stored.keys()
    assert current["a_loss_2-means"][:2] == pytest.approx(stored["a_loss_2-means"], rel=1e-13)

    # The other file's entry survives the manifest's update, and still detects an edit.
    original = (directory / "curve.csv").read_bytes()
    (directory / "curve.csv").write_bytes(original + b"\n")
    assert "has been edited" in cli("curve", "--out", directory / "curve.csv").err
    (directory / "curve.csv").write_bytes(original)
    assert cli("curve", "--out", directory / "curve.csv").code == 0


def test_user_text_is_escaped_in_html_csv_and_latex():
    table = Table("<b>", ["=SUM(A1)"], [["<script>"]])
    assert "<script>" not in table._repr_html_() and "<b>" not in table._repr_html_()
    assert table.format_csv().startswith("'=SUM")
    assert escape_latex(r"\input{x}_1 ∮") == r"\textbackslash{}input\{x\}\_1 [U+222E]"
