import csv
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from crystals import rock_salt, rock_salt_text

from spinfer.dft import Calculation, Journal, row_structure
from spinfer.dft.table import lowest_energy, new_row, read_runs
from spinfer.learning.table import entries_from


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def misbehave(elk, script):
    (elk.species / "mischief").write_text(script)


def calls(elk):
    return (elk.species / "calls").read_text().splitlines()


def energy_parabola(minimum, lowest):
    """In half the lattice constant, of which the given one is 5.187 bohr."""
    energy = f"$(grep -A1 avec elk.in | awk 'NR == 2 {{ print ($2 - {minimum}) ^ 2 + {lowest} }}')"
    return f'sed "s/^ total energy  .*/ total energy : {energy}/" "$home/INFO.OUT" > INFO.OUT'


def test_the_grid_gives_one_row_per_setting(stand_in, cif, tmp_path, run_cli):
    assert run_cli("dft", cif, "--ueff", "0,4", "--axis", "both", "-o", tmp_path / "out").status == 0
    rows = {(row["ueff_eV"], row["axis"]): row for row in table(tmp_path / "out/moments.csv")}
    assert {key: row["starts_converged"] for key, row in rows.items()} == {
        (ueff, axis): starts for ueff, starts in (("0.0", "1"), ("4.0", "2")) for axis in "ca"
    }
    assert row_structure(rows["0.0", "c"]).volume == pytest.approx(5.49**3 / 4)


def test_a_killed_campaign_loses_no_finished_run_and_repeats_none(stand_in, cif, tmp_path, run_cli):
    arguments = ["dft", str(cif), "--ueff", "0,2,4", "--workers", "1", "-o"]
    run_cli(*arguments, tmp_path / "whole")
    needed = calls(stand_in)
    (stand_in.species / "calls").write_text("")
    # The first three runs take thirteen calls of Elk.
    misbehave(stand_in, 'if [ "$calls" -eq 14 ]; then sleep 0.5; kill -9 $PPID; fi')
    killed = subprocess.run([sys.executable, "-m", "spinfer", *arguments, tmp_path / "cut"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert len(table(tmp_path / "cut/runs.csv")) == 3

    assert "Already done: 3" in run_cli(*arguments, tmp_path / "cut").out
    assert calls(stand_in) == needed[:14] + needed[13:]
    whole, cut = ([row | {"cpu_s": 0} for row in table(tmp_path / name / "moments.csv")] for name in ("whole", "cut"))
    assert cut == whole


def test_a_run_that_was_stopped_is_not_recorded(stand_in, cif, tmp_path, run_cli):
    misbehave(stand_in, "kill -TERM $$")
    assert run_cli("dft", cif, "-o", tmp_path / "out").status == 130
    assert table(tmp_path / "out/runs.csv") == []


def test_stopping_one_run_keeps_the_other_that_was_under_way(stand_in, cif, tmp_path, run_cli):
    misbehave(stand_in, "if grep -A1 spinorb elk.in | grep -q true; then sleep 0.1; kill -TERM $$; else sleep 0.3; fi")
    assert run_cli("dft", cif, "--soc", "both", "--workers", 2, "-o", tmp_path / "out").status == 130
    assert [(run["soc"], run["status"]) for run in table(tmp_path / "out/runs.csv")] == [("0", "converged")]


def test_an_unconverged_run_has_no_numbers_and_is_not_repeated(stand_in, cif, tmp_path, run_cli):
    misbehave(stand_in, 'grep -v "Convergence targets" "$home/INFO.OUT" > INFO.OUT')
    for _ in range(2):
        assert run_cli("dft", cif, "-o", tmp_path / "US.csv").status == 1
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["spin_moment"], row["energy_eV"], len(calls(stand_in))) == ("unconverged", "", "", 2)


@pytest.mark.parametrize(
    ("drifting", "status", "loops"), [(1, "converged", "30"), (3, "converged", "60"), (99, "unconverged", "255")]
)
def test_moments_that_drift_get_more_loops(stand_in, cif, tmp_path, run_cli, drifting, status, loops):
    misbehave(stand_in, f'[ "$calls" -gt {drifting} ] || sed s/1.918706203/1.95/ "$home/INFO.OUT" > INFO.OUT')
    run_cli("dft", cif, "-o", tmp_path / "US.csv")
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["loops"], row["program"]) == (status, loops, "Elk 10.2.4")


@pytest.mark.parametrize(
    ("script", "note"),
    [('echo "Error(readinput): bad"', "Error(readinput)"), ("exit 3", "status 3"), ("rm LSJ.OUT", "orbital")],
)
def test_a_failed_run_says_why_and_is_tried_again(stand_in, cif, tmp_path, run_cli, script, note):
    misbehave(stand_in, script)
    assert run_cli("dft", cif, "-o", tmp_path / "out").status == 1
    assert note in table(tmp_path / "out/moments.csv")[0]["note"]
    misbehave(stand_in, "")
    assert run_cli("dft", cif, "-o", tmp_path / "out").status == 0


@pytest.mark.parametrize("failing", [False, True])
def test_the_one_relaxed_row_lies_at_the_lowest_energy(stand_in, cif, tmp_path, run_cli, failing):
    parabola = energy_parabola(5.3, -9)
    arguments = "dft", cif, "--relax-volume", "--workers", 1, "-o", tmp_path / "US.csv"
    if failing:  # the first point of the scan
        misbehave(stand_in, f"{parabola}\n[ $calls -ne 3 ]")
        assert run_cli(*arguments).status == 1
    misbehave(stand_in, parabola)
    assert run_cli(*arguments).status == 0
    (row,) = (row for row in table(tmp_path / "US.csv") if row["geometry"] == "relaxed")
    assert float(row["volume_A3"]) == pytest.approx(2 * (5.3 * 0.529177) ** 3, rel=2e-3)


def test_a_relaxed_row_is_outdated_when_the_minimum_moves(stand_in, cif, tmp_path, run_cli):
    def scan(minimum, lowest, mischief=""):
        misbehave(stand_in, f"{energy_parabola(minimum, lowest)}\n{mischief}")
        assert run_cli("dft", cif, "--ueff", 4, "--relax-volume", "-o", tmp_path / "US.csv").status == 0
        rows = [row for row in table(tmp_path / "US.csv") if row["geometry"] == "relaxed"]
        return [(row["status"], round((float(row["volume_A3"]) / 2) ** (1 / 3) / 0.529177, 1)) for row in rows]

    # The direct start, the only one to begin with a rough target of 5e-5, diverges.
    direct_fails = "if grep -A1 tasks elk.in | grep -qx 0 && grep -qx 5e-05 elk.in; then exit 3; fi"
    for _ in range(2):
        assert scan(5.3, -9, direct_fails) == [("converged", 5.3)]
    assert scan(5.1, -10) == [("outdated", 5.3), ("converged", 5.1)]


def test_relaxing_the_relaxed_cell_outdates_and_repeats_nothing(stand_in, tmp_path, run_cli):
    files = [tmp_path / "first.vasp", tmp_path / "again.vasp"]
    for file, length, minimum in zip(files, (5.6, 5.6 * 0.983), (5.2, 5.195), strict=True):
        misbehave(stand_in, energy_parabola(minimum, -9))
        file.write_text(f"US\n{length}\n0 .5 .5\n.5 0 .5\n.5 .5 0\nU S\n1 1\nDirect\n0 0 0\n.5 .5 .5\n")
        run_cli("dft", file, "--relax-volume", "-o", tmp_path / "US.csv")
    before = calls(stand_in)
    run_cli("dft", *files, "--relax-volume", "-o", tmp_path / "US.csv")
    assert calls(stand_in) == before
    assert {row["status"] for row in table(tmp_path / "US.csv")} == {"converged"}


def test_the_converged_start_of_lowest_energy_is_kept():
    starts = [("a", "converged", -1.0), ("b", "converged", -1.25), ("c", "unconverged", None)]
    runs = [new_row(key="k", ueff_eV=4, start=a, status=b, energy_eV=c, cpu_s=2) for a, b, c in starts]
    (row,) = lowest_energy(runs)
    assert (row["start"], row["spread_eV"], row["cpu_s"], row["note"]) == ("b", 0.25, 6, None)
    assert "Only one start" in lowest_energy(runs[1:])[0]["note"]


@pytest.mark.parametrize(("gap", "spin", "named"), [(0.002, 0.87, True), (0.002, 0.01, False), (0.1, 0.87, False)])
def test_another_state_of_nearly_the_same_energy_is_named(gap, spin, named):
    run = new_row(key="k", ueff_eV=2, status="converged", orbital_moment=0.0)
    runs = [run | {"energy_eV": e, "spin_moment": s, "net_moment": s} for e, s in [(gap, spin), (0, 0), (0, 0)]]
    (row,) = lowest_energy(runs)
    assert (row["spin_moment"], "spin 0.87" in (row["note"] or "")) == (0, named)


@pytest.mark.parametrize(("third", "owed"), [([], True), (["failed"], True), (["unconverged"], False)])
def test_a_row_says_that_its_third_start_is_still_owed(third, owed):
    run = new_row(key="k", ueff_eV=2, status="converged", spin_moment=1.0, orbital_moment=0.0, net_moment=1.0)
    runs = [run | {"energy_eV": -1.0}, run | {"energy_eV": -1.14}, *(run | {"status": status} for status in third)]
    (row,) = lowest_energy(runs)
    assert (row["energy_eV"], "the third" in (row["note"] or "")) == (-1.14, owed)


def test_two_starts_that_disagree_call_for_a_third_which_is_not_repeated(stand_in, cif, tmp_path, run_cli):
    # The ramped start takes six calls and the direct one five. Each start ends lower than the one before.
    energy = "$((-9 - (calls > 6) - (calls > 11))).0"
    misbehave(stand_in, f'sed "s/^ total energy  .*/ total energy : {energy}/" "$home/INFO.OUT" > INFO.OUT')
    arguments = "dft", cif, "--ueff", 6, "--workers", 1, "-o", tmp_path / "out"
    run_cli(*arguments)
    (row,) = table(tmp_path / "out/moments.csv")
    assert (row["start"], row["starts_converged"]) == ("stepped", "3")
    assert "to do: 0, roughly 0 min of CPU time. Already done: 3" in " ".join(run_cli(*arguments).out.split())


@pytest.mark.parametrize(("drop", "status"), [(0.02, "unconverged"), (0.002, "converged"), (-0.02, "converged")])
def test_a_converged_start_is_no_result_if_an_unconverged_one_got_lower(stand_in, cif, tmp_path, run_cli, drop, status):
    # The ramped start, which is the first five calls, ends `drop` hartree lower and never converges.
    energy = f"$([ $calls -le 5 ] && echo {-9 - drop} || echo -9.0)"
    unsettle = '[ $calls -gt 5 ] || { grep -v "Convergence targets" INFO.OUT > cut; mv cut INFO.OUT; }'
    misbehave(stand_in, f'sed "s/^ total energy  .*/ total energy : {energy}/" "$home/INFO.OUT" > INFO.OUT\n{unsettle}')
    outcome = run_cli("dft", cif, "--ueff", 4, "--workers", 1, "-o", tmp_path / "US.csv")
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["starts_converged"]) == (status, "2")
    assert bool(row["spin_moment"]) == (outcome.status == 0) == (status == "converged")


def test_the_energy_of_a_start_that_diverged_counts_for_nothing(stand_in, cif, tmp_path, run_cli):
    diverge = "s/^ total energy  .*/ total energy : -99999.0/; /Convergence targets/d; /^RMS change/s/:.*/: 0.9/"
    misbehave(stand_in, f'[ $calls -gt 5 ] || sed "{diverge}" "$home/INFO.OUT" > INFO.OUT')
    run_cli("dft", cif, "--ueff", 4, "--workers", 1, "-o", tmp_path / "US.csv")
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["start"], row["starts_converged"]) == ("converged", "direct", "2")


def test_orbitals_that_never_come_to_rest_give_no_result(stand_in, cif, tmp_path, run_cli):
    swing = 'awk -v n=$calls \'$1 == -3 && $2 == -3 { $3 = n % 2 ".0" } 1\' "$home/DMATMT.OUT" > DMATMT.OUT'
    misbehave(stand_in, swing)
    assert run_cli("dft", cif, "--ueff", 4, "--workers", 1, "-o", tmp_path / "US.csv").status == 1
    assert {run["status"] for run in table(tmp_path / "US-runs/runs.csv")} == {"unconverged"}


@pytest.mark.parametrize(
    ("script", "note"),
    [
        ("rm STATE.OUT", "no whole STATE.OUT"),
        ("printf 'ab' > STATE.OUT", "no whole STATE.OUT"),
        ("sed -i '9s/[0-9]*\\.[0-9]*/NaN/' DMATMT.OUT", "not numbers"),
    ],
)
def test_a_run_with_ueff_whose_files_are_broken_fails_alone(stand_in, cif, tmp_path, run_cli, script, note):
    misbehave(stand_in, f"[ $calls -ne 2 ] || {script}")
    run_cli("dft", cif, "--ueff", 4, "--workers", 1, "-o", tmp_path / "out")
    ramped, direct, stepped = table(tmp_path / "out/runs.csv")
    assert (ramped["status"], direct["status"], stepped["status"]) == ("failed", "converged", "converged")
    assert note in ramped["note"]


@pytest.mark.parametrize(("change", "averaged"), [("0.2E-05", True), ("0.5E-06", False)])
def test_only_an_energy_that_is_not_steady_is_averaged(stand_in, change, averaged):
    misbehave(stand_in, f'sed "/^RMS change/s/:.*/: {change}/" "$home/INFO.OUT" > INFO.OUT')
    attempt = stand_in.run(Calculation.of(rock_salt(), ueff=4), "direct")
    assert attempt.result.converged
    assert ("average-INFO.OUT" in attempt.files) == averaged


def test_an_elk_that_does_not_start_says_why(stand_in, cif, tmp_path, run_cli):
    run_cli("dft", cif, "-o", tmp_path / "out")
    stand_in.program.write_text("#!/bin/sh\necho libblas is missing; exit 127")
    assert "libblas is missing" in " ".join(run_cli("dft", cif, "--soc", "off", "-o", tmp_path / "out").err.split())


def test_a_scan_without_a_minimum_is_no_success(stand_in, cif, tmp_path, run_cli):
    energy = "$(grep -A1 avec elk.in | awk 'NR == 2 { print -$2 }')"
    misbehave(stand_in, f'sed "s/^ total energy  .*/ total energy : {energy}/" "$home/INFO.OUT" > INFO.OUT')
    outcome = run_cli("dft", cif, "--relax-volume", "-o", tmp_path / "US.csv")
    assert outcome.status == 1
    assert "relaxed: unconverged. A run of the scan failed, or its converged points" in " ".join(outcome.out.split())


def test_a_folder_of_format_1_keeps_its_runs_and_repeats_only_the_outdated(stand_in, cif, tmp_path, run_cli):
    # Written by spinfer 0.1.0 with --ueff 0,4, and with --relax-volume at Ueff 0.
    stored = Path(__file__).parent / "data" / "format-1-runs.csv"
    shutil.copy(stored, tmp_path / "runs.csv")
    outcome = run_cli("dft", cif, "--ueff", "0,4", "-o", tmp_path)
    assert outcome.status == 0
    assert "to do: 2" in outcome.out
    assert read_runs(tmp_path / "runs.csv")[:-2] == read_runs(stored)
    rows = table(tmp_path / "moments.csv")
    assert Counter((row["ueff_eV"], row["geometry"], row["status"]) for row in rows) == {
        ("0.0", "given", "converged"): 1,
        ("4.0", "given", "converged"): 1,
        ("4.0", "given", "outdated"): 1,
        ("0.0", "scan", "outdated"): 5,
        ("0.0", "relaxed", "outdated"): 1,
    }
    assert all(row["spin_moment"] for row in rows)
    assert len(entries_from(dict(enumerate(rows)), tmp_path, "moments.csv")[0]) == 2
    assert "to do: 5" in run_cli("dft", cif, "--relax-volume", "-o", tmp_path).out


def test_another_version_of_elk_cannot_add_to_a_folder(stand_in, cif, tmp_path, run_cli):
    run_cli("dft", cif, "-o", tmp_path / "out")
    info, before = stand_in.species / "INFO.OUT", calls(stand_in)
    info.write_text(info.read_text().replace("10.2.4", "10.4.9"))
    assert run_cli("dft", cif, "-o", tmp_path / "out").status == 0
    outcome = run_cli("dft", cif, "--relax-volume", "-o", tmp_path / "out")
    assert (outcome.status, calls(stand_in)) == (2, before)
    assert "runs of Elk 10.2.4" in " ".join(outcome.err.split())


def test_two_campaigns_cannot_share_a_folder(stand_in, cif, tmp_path, run_cli):
    with Journal.at(tmp_path / "out").locked():
        assert "another campaign" in run_cli("dft", cif, "-o", tmp_path / "out").err


@pytest.mark.parametrize("name", ["runs.csv", "moments.csv"])
def test_a_users_own_table_is_left_alone(stand_in, cif, tmp_path, run_cli, name):
    (tmp_path / name).write_text("sample,mass\nA,2\n")
    assert run_cli("dft", cif, "-o", tmp_path).status == 2
    assert (tmp_path / name).read_text() == "sample,mass\nA,2\n"


def test_inputs_can_be_written_without_running(stand_in, cif, tmp_path, run_cli):
    run_cli("dft", cif, "--inputs-only", "-o", tmp_path / "out")
    names = {path.name for path in (tmp_path / "out/runs").glob("*/*")}
    assert (names, calls(stand_in)) == ({"1-converge.in", "2-refine.in", "3-average.in", "U.in", "S.in"}, [])
    run_cli("dft", cif, "--inputs-only", "--relax-volume", "-o", tmp_path / "out")
    assert len(list((tmp_path / "out/runs").iterdir())) == 6


@pytest.mark.parametrize(
    ("options", "complaint"),
    [("--ueff 4eV", "numbers in eV"), ("--ueff nan", "0 to 12"), ("--soc yes", "on, off"), ("--elk no", "apt install")],
)
def test_bad_options_are_explained(stand_in, cif, tmp_path, run_cli, options, complaint):
    outcome = run_cli("dft", cif, *options.split(), "-o", tmp_path / "out")
    assert outcome.status == 2
    assert complaint in " ".join(outcome.err.split())
    assert not (tmp_path / "out").exists()


def test_a_crystal_without_its_hydrogen_is_not_computed(tmp_path, run_cli):
    (tmp_path / "a.cif").write_text(rock_salt_text("U", "O") + "_chemical_formula_sum 'H O U'\n")
    outcome = run_cli("dft", tmp_path / "a.cif", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert "has hydrogen" in outcome.err
