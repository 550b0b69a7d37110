"""The result folder: what it holds, how it reopens, and what it survives."""

import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import spinfer
from spinfer.folders import claim, publish

FIT = """\
title = "<script>alert(1)</script> $x^{$"
[model]
convention = "-2J"
energy_unit = "cm-1"
spins = [0.5, 0.5]
g = "g"
exchange = { J = [[1, 2]] }
[[data]]
file = "=chi<b>.csv"
"""


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mesures d'été")
    temperature = np.linspace(10, 300, 30)
    product = 3 * 1.1 / (3 + np.exp(86.3 / temperature)) + 0.002 * np.random.default_rng(0).normal(size=30)
    np.savetxt(folder / "=chi<b>.csv", np.c_[temperature, product], delimiter=",", header="T (K),chiT (cm3 K/mol)")
    (folder / "fit.toml").write_text(FIT)
    result = spinfer.fit(spinfer.load(folder / "fit.toml"))
    spinfer.save_result(result, folder / "result")
    return folder, result


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".spinfer" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_folder_reopens_whole_without_its_inputs(fitted, tmp_path):
    folder, result = fitted
    reopened = spinfer.open_result(shutil.copytree(folder / "result", tmp_path / "moved"))
    assert reopened.summary() == result.summary() == json.loads((tmp_path / "moved/summary.json").read_text())
    assert np.array_equal(reopened.draws.values, result.draws.values)
    assert spinfer.fit(reopened.problem).summary()["parameters"] == result.summary()["parameters"]
    spinfer.save_result(reopened, tmp_path / "again")
    assert contents(tmp_path / "again")[Path("report.html")] == contents(folder / "result")[Path("report.html")]


def test_a_study_is_refused_a_fits_folder_before_it_starts(fitted, run_cli):
    folder = fitted[0] / "result"
    before = contents(folder)
    outcome = run_cli("study", "-o", folder)
    assert (outcome.status, outcome.out, contents(folder)) == (2, "", before)
    assert "result of a fit" in " ".join(outcome.err.split())


def test_a_fit_is_refused_a_studys_folder(fitted, tmp_path, run_cli):
    publish(tmp_path, {"study.json": b"{}", "report.html": b"a study"})
    before = contents(tmp_path)
    assert run_cli("fit", fitted[0] / "fit.toml", "-o", tmp_path).status == 2
    with pytest.raises(spinfer.InputError, match="result of a study"):
        spinfer.save_result(fitted[1], tmp_path)
    assert contents(tmp_path) == before


def test_arviz_opens_the_posterior(fitted):
    arviz = pytest.importorskip("arviz")
    folder, result = fitted
    stored = arviz.from_netcdf(folder / "result/posterior.nc")
    assert stored.posterior["J"].dims == ("chain", "draw")
    assert float(arviz.ess(stored)["J"]) == pytest.approx(result.summary()["parameters"]["J"]["ess"], rel=0.5)


def test_users_text_stays_text(fitted):
    page = (fitted[0] / "result/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page
    assert "<b>" not in page
    with (fitted[0] / "result/curves.csv").open() as file:
        assert next(csv.DictReader(file))["dataset"].startswith("'=chi")


def test_the_band_holds_the_model_and_the_rms_is_its_residual(fitted):
    folder, result = fitted
    table = np.genfromtxt(folder / "result/curves.csv", delimiter=",", names=True)
    assert ((table["low"] < table["model"]) & (table["model"] < table["high"])).all()
    assert table["model"] == pytest.approx(result.problem.simulate(**result.summary()["best"]))
    rms = np.mean((table["data"] - table["model"]) ** 2) ** 0.5
    assert rms == pytest.approx(result.summary()["datasets"][0]["rms"])


def test_tables_for_papers_and_notebooks(fitted):
    result = fitted[1]
    assert r"J & cm$^{-1}$ & $-" in result.to_latex()
    assert "<td>cm-1</td>" in result._repr_html_()


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_result_gets_a_message(fitted, tmp_path, share):
    whole = (fitted[0] / "result/posterior.nc").read_bytes()
    (tmp_path / "posterior.nc").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(spinfer.InputError, match="damaged or incomplete"):
        spinfer.open_result(tmp_path)


def test_a_full_disk_leaves_the_earlier_result(fitted, tmp_path, run_cli, monkeypatch):
    folder = shutil.copytree(fitted[0] / "result", tmp_path / "result")
    before, write_bytes = contents(folder), Path.write_bytes

    def fill_up(path, content):
        if content.startswith(b"<!"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    outcome = run_cli("fit", fitted[0] / "fit.toml", "-o", folder, "--seed", 1)
    assert (outcome.status, "No space left" in outcome.err) == (2, True)
    assert contents(folder) == before


def test_ctrl_c_waits_for_the_files_to_be_in_place(tmp_path, monkeypatch):
    publish(tmp_path, {"a": b"old", "b": b"old"})
    replace = Path.replace

    def interrupted(path, target):
        signal.raise_signal(signal.SIGINT)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, {"a": b"new", "b": b"new"})
    assert set(contents(tmp_path).values()) == {b"new"}


def test_a_new_result_removes_stale_outputs_and_keeps_the_users_files(tmp_path):
    publish(tmp_path, {"summary.json": b"old", "predictions.json": b"old"})
    (tmp_path / "notes.txt").write_bytes(b"mine")
    publish(tmp_path, {"summary.json": b"new"}, supersede=True)
    assert contents(tmp_path) == {Path("summary.json"): b"new", Path("notes.txt"): b"mine"}


def test_a_second_run_into_one_folder_is_refused(fitted, tmp_path):
    with claim(tmp_path):
        command = [sys.executable, "-m", "spinfer", "fit", fitted[0] / "fit.toml", "-o", tmp_path]
        second = subprocess.run(command, capture_output=True, text=True)
    assert second.returncode == 2
    assert "Another run is writing" in second.stderr


@pytest.mark.parametrize("name", ["curves.csv", "report.html"])
def test_a_users_file_is_never_replaced(fitted, tmp_path, run_cli, name):
    (tmp_path / name).write_bytes(b"mine")
    outcome = run_cli("fit", fitted[0] / "fit.toml", "-o", tmp_path)
    assert (outcome.status, outcome.out, contents(tmp_path)) == (2, "", {Path(name): b"mine"})


def test_a_kill_during_a_write_leaves_the_earlier_result_and_no_lock(tmp_path):
    publish(tmp_path, {"a": b"old", "b": b"old"})
    script = """import os, pathlib, sys
from spinfer.folders import publish
write = pathlib.Path.write_bytes
pathlib.Path.write_bytes = lambda path, content: write(path, content) == 4 and os._exit(9)
publish(pathlib.Path(sys.argv[1]), {"a": b"new", "b": b"dies"})"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert set(contents(tmp_path).values()) == {b"old"}
    publish(tmp_path, {"a": b"new", "b": b"new"})
    assert set(contents(tmp_path).values()) == {b"new"}
