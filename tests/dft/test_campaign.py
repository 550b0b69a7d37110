import csv
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from crystals import rock_salt, rock_salt_text

from spinfer.dft import Calculation, Journal, row_structure, shipped_table
from spinfer.dft.table import lowest_energy, new_row, read_runs
from spinfer.learning.table import entries_from


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def misbehave(elk, script):
    (elk.species / "mischief").write_text(script)


def calls(elk):
    return (elk.species / "calls").read_text().splitlines()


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


def test_an_unconverged_run_has_no_numbers_and_is_not_repeated(stand_in, cif, tmp_path, run_cli):
    misbehave(stand_in, 'grep -v "Convergence targets" "$home/INFO.OUT" > INFO.OUT')
    for _ in range(2):
        assert run_cli("dft", cif, "-o", tmp_path / "US.csv").status == 1
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["spin_moment"], row["energy_eV"], len(calls(stand_in))) == ("unconverged", "", "", 2)


def test_moments_that_drift_get_more_loops(stand_in, cif, tmp_path, run_cli):
    misbehave(stand_in, '[ "$calls" -gt 1 ] || sed s/1.918706203/1.95/ "$home/INFO.OUT" > INFO.OUT')
    run_cli("dft", cif, "-o", tmp_path / "US.csv")
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["loops"], row["program"]) == ("converged", "30", "Elk 10.2.4")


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


def test_the_relaxed_row_lies_at_the_lowest_energy(stand_in, cif, tmp_path, run_cli):
    # Half the lattice constant is 5.187 bohr; put the minimum at 5.3.
    energy = "$(grep -A1 avec elk.in | awk 'NR == 2 { print ($2 - 5.3) ^ 2 - 9 }')"
    misbehave(stand_in, f'sed "s/^ total energy  .*/ total energy : {energy}/" "$home/INFO.OUT" > INFO.OUT')
    assert run_cli("dft", cif, "--relax-volume", "-o", tmp_path / "US.csv").status == 0
    (row,) = (row for row in table(tmp_path / "US.csv") if row["geometry"] == "relaxed")
    assert float(row["volume_A3"]) == pytest.approx(2 * (5.3 * 0.529177) ** 3, rel=2e-3)


def test_the_converged_start_of_lowest_energy_is_kept():
    starts = [("a", "converged", -1.0), ("b", "converged", -1.25), ("c", "unconverged", None)]
    runs = [new_row(key="k", ueff_eV=4, start=a, status=b, energy_eV=c, cpu_s=2) for a, b, c in starts]
    (row,) = lowest_energy(runs)
    assert (row["start"], row["spread_eV"], row["cpu_s"], row["note"]) == ("b", 0.25, 6, None)
    assert "Only one start" in lowest_energy(runs[1:])[0]["note"]


@pytest.mark.parametrize(("drop", "status"), [(0.02, "unconverged"), (0.002, "converged"), (-0.02, "converged")])
def test_a_converged_start_is_no_result_if_an_unconverged_one_got_lower(stand_in, cif, tmp_path, run_cli, drop, status):
    # The ramped start, which is the first five calls, ends `drop` hartree lower and never converges.
    energy = f"$([ $calls -le 5 ] && echo {-9 - drop} || echo -9.0)"
    unsettle = '[ $calls -gt 5 ] || { grep -v "Convergence targets" INFO.OUT > cut; mv cut INFO.OUT; }'
    misbehave(stand_in, f'sed "s/^ total energy  .*/ total energy : {energy}/" "$home/INFO.OUT" > INFO.OUT\n{unsettle}')
    outcome = run_cli("dft", cif, "--ueff", 4, "--workers", 1, "-o", tmp_path / "US.csv")
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["starts_converged"]) == (status, "1")
    assert bool(row["spin_moment"]) == (outcome.status == 0) == (status == "converged")


def test_the_energy_of_a_start_that_diverged_counts_for_nothing(stand_in, cif, tmp_path, run_cli):
    diverge = "s/^ total energy  .*/ total energy : -99999.0/; /Convergence targets/d; /^RMS change/s/:.*/: 0.9/"
    misbehave(stand_in, f'[ $calls -gt 5 ] || sed "{diverge}" "$home/INFO.OUT" > INFO.OUT')
    run_cli("dft", cif, "--ueff", 4, "--workers", 1, "-o", tmp_path / "US.csv")
    (row,) = table(tmp_path / "US.csv")
    assert (row["status"], row["start"], row["starts_converged"]) == ("converged", "direct", "1")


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
    ramped, direct = table(tmp_path / "out/runs.csv")
    assert (ramped["status"], direct["status"]) == ("failed", "converged")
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
    assert "relaxed: unconverged. The converged points of the scan show no clear" in " ".join(outcome.out.split())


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


@pytest.mark.parametrize(
    ("options", "complaint"),
    [("--ueff 4eV", "numbers in eV"), ("--ueff nan", "0 to 12"), ("--soc yes", "on, off"), ("--elk no", "apt install")],
)
def test_bad_options_are_explained(stand_in, cif, tmp_path, run_cli, options, complaint):
    outcome = run_cli("dft", cif, *options.split(), "-o", tmp_path / "out")
    assert outcome.status == 2
    assert complaint in " ".join(outcome.err.split())
    assert not (tmp_path / "out").exists()


def test_the_shipped_table_holds_only_converged_and_physical_rows():
    rows = shipped_table()
    assert set(rows.status) == {"converged"}
    assert rows.compound.nunique() >= 30
    assert len(rows) >= 100
    assert rows.program.nunique() == 1
    assert not rows.duplicated(["compound", "ueff_eV", "soc", "order", "geometry"]).any()
    assert (rows.orbital_moment[~rows.soc] == 0).all()
    assert (rows.spin_moment < rows.f_occupation + 0.5).all()
    # Hund's third rule: in a shell that is less than half full, the two moments are opposed.
    magnetic = rows[rows.spin_moment > 0.5]
    assert magnetic.net_moment.tolist() == pytest.approx(
        (magnetic.spin_moment - magnetic.orbital_moment).abs().tolist(), abs=0.1
    )
    assert all(row_structure(row).formula == row.compound for _, row in rows.iterrows())


def test_the_shipped_orbitals_have_left_their_saddle_point():
    # Elk alone reports convergence at 4.87 muB after 29 loops. After 460, with a change of 1e-8 hartree, it has 4.070.
    (moment,) = shipped_table().query("compound == 'UAs' and ueff_eV == 4 and soc").orbital_moment
    assert moment == pytest.approx(4.070, abs=0.02)


def test_a_crystal_without_its_hydrogen_is_not_computed(tmp_path, run_cli):
    (tmp_path / "a.cif").write_text(rock_salt_text("U", "O") + "_chemical_formula_sum 'H O U'\n")
    outcome = run_cli("dft", tmp_path / "a.cif", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert "has hydrogen" in outcome.err


def test_the_shipped_relaxed_volumes_are_near_the_measured_ones():
    # Lattice constants at room temperature. PBE is known to come within about 2% for these.
    measured = {"UN": 4.889, "UC": 4.960, "UP": 5.587, "UAs": 5.777, "UO2": 5.468}
    volumes = shipped_table().query("geometry == 'relaxed'").set_index("compound").volume_A3
    assert {name: (4 * volumes[name]) ** (1 / 3) for name in measured} == pytest.approx(measured, rel=0.02)
