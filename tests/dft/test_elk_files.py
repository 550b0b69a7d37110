import gzip

import numpy as np
import pytest
from crystals import another_setting, cif_text, rock_salt
from hypothesis import given
from hypothesis import strategies as st

from spinfer.crystal import Structure, conventional_cell, find_neighbours
from spinfer.crystal.cif import parse_cif
from spinfer.dft import PRECISIONS, Calculation, Elk, Precision
from spinfer.dft.cells import magnetic_cell
from spinfer.dft.elk_input import sphere_radii, stage_inputs
from spinfer.dft.elk_output import l_dot_s, mean_energy, parse_elk
from spinfer.dft.table import result_columns
from spinfer.dft.volume import SCALES, lowest_volume, relaxed_twin, volume_scan
from spinfer.errors import InputError

BOHR = 0.529177211
USB2 = cif_text("P 4/n m m:1", "4.272 4.272 8.741", "U1 0 0.5 0.28", "Sb1 0 0 0", "Sb2 0 0.5 0.64")


def blocks(text):
    return {name: lines for name, *lines in map(str.splitlines, text.strip().split("\n\n"))}


def parsed(files):
    return parse_elk(files["INFO.OUT"], files["LSJ.OUT"], files.get("DMATMT.OUT", ""), 1)


def test_the_input_is_in_atomic_units_with_opposite_fields_on_the_two_sheets():
    written = blocks(stage_inputs(Calculation.of(rock_salt(), ueff=4, order="AFM"), "direct")["converge"])
    assert abs(np.linalg.det(np.loadtxt(written["avec"]))) == pytest.approx((5.49 / BOHR) ** 3 / 2)
    assert np.loadtxt(written["dft+u"][1:]) == pytest.approx([1, 3, 0.146997, 0], abs=1e-6)
    assert (written["tasks"], written["spinorb"]) == (["0"], [".true."])
    assert written["atoms"][:3] == ["2", "'U.in'", "2"]
    assert np.loadtxt(written["atoms"][3:5])[:, 5].tolist() == [-0.01, 0.01]


@pytest.mark.parametrize(
    ("ueff", "stage", "tasks"), [(0, "converge", "0 15"), (0, "refine", "1 15"), (4, "refine", "1 15")]
)
def test_every_stage_that_gives_a_result_asks_for_orbital_moments(ueff, stage, tasks):
    assert blocks(stage_inputs(Calculation.of(rock_salt(), ueff=ueff), "direct")[stage])["tasks"] == tasks.split()


def test_the_ramped_start_settles_without_ueff_and_then_resumes():
    stages = [blocks(text) for text in stage_inputs(Calculation.of(rock_salt(), ueff=4, soc=False), "ramped").values()]
    assert [stage["tasks"] for stage in stages] == [["0"], ["1"], ["1"], ["1"], ["1"]]
    assert [float(stage["dft+u"][1].split()[2]) > 0 for stage in stages] == [False, True, True, True, True]


@pytest.mark.parametrize(("ueff", "weak"), [(2, 1), (6, 2)])
def test_the_stepped_start_passes_through_a_weak_ueff(ueff, weak):
    stages = map(blocks, stage_inputs(Calculation.of(rock_salt(), ueff=ueff), "stepped").values())
    ueffs = [27.211386 * float(stage["dft+u"][1].split()[2]) for stage in stages]
    assert ueffs == pytest.approx([0, weak, weak, *[ueff] * 4], abs=1e-5)


def test_the_ramped_start_waits_for_a_potential_that_is_slow_to_settle():
    # From the second loop of antiferromagnetic UCl3. With Ueff 6 eV from a change of 0.3 on, it diverges.
    changes = [2, 2, 1, 0.5, 0.8, 0.7, 0.7, 0.7, 0.3, 0.3, 0.2, 0.08, 0.04, 0.01, 2e-3, 4e-4, 1e-4, 9e-5, 8e-5]
    settle = blocks(stage_inputs(Calculation.of(rock_salt(), ueff=6), "ramped")["settle"])
    seen = changes[: int(settle["maxscl"][0]) - 2]
    assert next((change for change in seen if change < float(settle["epspot"][0])), seen[-1]) < 5e-3


@pytest.mark.parametrize("seed", range(3))
def test_type_one_order_has_four_parallel_and_eight_opposite_neighbours_from_any_setting(seed):
    cell = magnetic_cell(another_setting(rock_salt(), seed, cells=2), "AFM")
    pairs = find_neighbours(cell.structure, 4, centres=[0], partners=[0, 1])
    parallel = np.array(cell.signs)[pairs.second] == cell.signs[0]
    assert (len(cell.structure), parallel.sum(), (~parallel).sum()) == (4, 4, 8)
    assert pairs.vectors[parallel, 2] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("axis", "period"), [("c", 8.741), ("a", 4.272)])
def test_the_chosen_axis_lies_along_z(axis, period):
    lattice = magnetic_cell(parse_cif(USB2), "FM", axis).structure.lattice
    assert np.isclose(np.abs(lattice), [0, 0, period], atol=1e-6).all(axis=1).any()


@pytest.mark.parametrize(
    ("partner", "complaint"), [("U1 .5 .5 .5 0.9", "partly empty"), ("O1 .5 .5 .5", "no actinide")]
)
def test_crystals_that_cannot_be_computed_are_refused(partner, complaint):
    with pytest.raises(InputError, match=complaint):
        Calculation.of(parse_cif(cif_text("F m -3 m", "5 5 5", "Ni1 0 0 0", partner)))


@given(st.floats(4, 7))
def test_spheres_never_touch_and_are_no_smaller_than_needed(a):
    radii = sphere_radii(rock_salt("U", "S", a), {"U": 3.0, "S": 2.4})
    assert radii["U"] + radii["S"] == pytest.approx(min(5.4, a / 2 / BOHR - 0.06))


def test_a_volume_scan_keeps_its_spheres_and_mesh(stand_in):
    scan = volume_scan(Calculation.of(rock_salt()))
    assert len({(stand_in.inputs(point, "direct")["U.in"], point.k_mesh) for point in scan}) == 1
    assert len({point.key for point in scan}) == 5


def test_a_scan_point_that_loses_its_moment_does_not_move_the_minimum():
    given, rows = Calculation.of(rock_salt()), {}
    for point, scale, spin in zip(volume_scan(given), SCALES, [0.9, 1.4, 1.5, 0.0, 1.6], strict=True):
        energy = 40 * (scale**-2 - 0.99**-2) ** 2 + 0.04 * (spin == 0)
        state = "FM" if spin else "nonmagnetic"
        rows[point.key] = {"status": "converged", "energy_eV": energy, "spin_moment": spin, "state": state}
    volume = relaxed_twin(given, rows).cell.structure.volume
    assert volume == pytest.approx(0.99**3 * given.cell.structure.volume)


def test_a_volume_scan_has_the_full_radial_mesh_at_any_precision(stand_in):
    given = Calculation.of(rock_salt(), precision=PRECISIONS["quick"])
    meshes = [stand_in.inputs(one, "direct")["S.in"].splitlines()[4].split()[3] for one in (given, *volume_scan(given))]
    assert meshes == ["300", *["500"] * 5]


@pytest.mark.parametrize(("substituted", "step"), [(False, "0.1 0.6"), (True, "0.02 0.6")])
def test_a_large_cell_is_mixed_in_small_steps(substituted, step):
    # One neptunium among four uranium sites makes the whole cubic cell, of eight atoms, the smallest.
    cell = conventional_cell(rock_salt())
    symbols = list(cell.elements)
    symbols[symbols.index("U")] = "Np" if substituted else "U"
    calculation = Calculation.of(Structure.from_arrays(cell.lattice, cell.positions, symbols), ueff=2)
    stages = stage_inputs(calculation, "direct")
    assert all(f"amixpm\n{step}\n" in stages[name] for name in ("converge", "orbitals", "refine"))
    assert (f"amixpm\n{step}\n" in stages["average"]) == substituted


def test_only_a_scan_lets_its_basis_follow_the_fermi_level():
    given = Calculation.of(rock_salt(), ueff=4)
    assert not any("autolinengy" in text for text in stage_inputs(given, "ramped").values())
    assert all("autolinengy\n.true." in text for text in stage_inputs(volume_scan(given)[0], "ramped").values())


@given(st.floats(0.9, 1.12), st.floats(3, 6))
def test_the_minimum_of_a_birch_murnaghan_curve_is_found(lowest, slope):
    volumes = np.linspace(0.86, 1.16, 5)
    strain = (lowest / volumes) ** (2 / 3) - 1
    energies = -7.7e5 + 20 * (strain**3 * slope + strain**2 * (2 - 4 * strain))
    assert lowest_volume(volumes, energies) == pytest.approx(lowest, rel=1e-6)


@pytest.mark.parametrize("energies", [[1.6, 0.9, 0.4, 0.1, 0.0], [0.4, 0.1, 0.3, 0.1, 0.4]])
def test_a_scan_without_a_clear_minimum_gives_no_volume(energies):
    assert lowest_volume(np.linspace(0.86, 1.16, 5), np.add(energies, np.linspace(0.2, 0, 5))) is None


def test_a_finished_run_is_read(elk_output):
    row = result_columns(parsed(elk_output))
    assert (row["status"], row["loops"], row["state"]) == ("converged", 15, "FM")
    assert (row["spin_moment"], row["orbital_moment"]) == (1.9177, 1.9149)
    assert row["net_moment"] < 0.003
    assert row["energy_eV"] == pytest.approx(-28482.8201794 * 27.211386246, abs=1e-3)
    assert 2.5 < row["f_occupation"] < 3
    assert -2 * row["f_occupation"] < row["l_dot_s"] < 0


def test_moments_that_still_drift_are_not_converged(elk_output):
    drifting = elk_output | {"INFO.OUT": elk_output["INFO.OUT"].replace("1.918706203", "1.938706203")}
    assert result_columns(parsed(drifting)) == {"status": "unconverged", "loops": 15}


def test_loops_that_run_away_do_not_spoil_the_mean_energy():
    # As in U3P4, whose charge starts to slosh under plain mixing.
    loops = [(-9.1, None), (-9.0, 3e-5), (-9.0, 2e-4), (-9.001, 1e-3), (-9.02, 8e-3), (-9.3, None)]
    info = "Moments :\nSelf-consistent loop stopped\n"
    for energy, change in loops:
        info += f" total energy : {energy}\n"
        info += f"RMS change in Kohn-Sham potential (target) : {change:E} (0.1E-04)\n" if change else ""
    assert mean_energy(info) == pytest.approx(-9.0 * 27.211386, abs=1e-3)


@pytest.mark.parametrize(("old", "new"), [("RMS change", "Change"), ("-28482.8201794", "NaN")])
def test_output_without_a_needed_number_is_no_result(elk_output, old, new):
    with pytest.raises(ValueError, match="no number"):
        parsed(elk_output | {"INFO.OUT": elk_output["INFO.OUT"].replace(old, new)})


def test_a_file_cut_short_is_no_result(elk_output):
    with pytest.raises(ValueError, match="stopped before the end"):
        parsed(elk_output | {"INFO.OUT": elk_output["INFO.OUT"][:20_000]})


@pytest.mark.parametrize(
    ("name", "moments"), [("UO2-U4-soc", (1.43, 3.08)), ("US-U0-soc", (1.63, 1.63)), ("US-unconverged", (None, None))]
)
def test_trial_runs_give_their_listed_moments(shared, name, moments):
    folder = shared / "data/dft" / f"elk-{name}"
    info = gzip.decompress((folder / "INFO.OUT.gz").read_bytes()).decode()
    row = result_columns(parsed({"INFO.OUT": info, "LSJ.OUT": (folder / "LSJ.OUT").read_text()}))
    assert (row.get("spin_moment"), row.get("orbital_moment")) == pytest.approx(moments, abs=0.006)


def test_l_dot_s_of_a_full_lower_multiplet_is_minus_twelve():
    m = np.arange(-3, 4)
    raising = np.kron([[0, 0], [1, 0]], np.diag(np.sqrt(12 - m[:-1] * m[1:]), -1))
    lower = np.linalg.eigh(np.kron(np.diag([0.5, -0.5]), np.diag(m)) + (raising + raising.T) / 2)[1][:, :6]
    density = (lower @ lower.T).reshape(1, 2, 7, 2, 7).transpose(0, 1, 3, 2, 4)
    assert l_dot_s(density) == pytest.approx([-12])


@pytest.mark.parametrize("ueff", [0, 4])
def test_real_elk_gives_stretched_us_an_orbital_moment_against_its_spin(ueff):
    try:
        elk = Elk.find()
    except InputError:
        pytest.skip("needs the DFT code Elk")
    tiny = Calculation.of(rock_salt("U", "S", 6.0), ueff=ueff, precision=Precision("tiny", 1.0, 6.0, 8, 0.5, 0.005))
    attempt = elk.run(tiny, "direct")
    assert attempt.failure == ""
    assert attempt.result.converged
    assert 1 < attempt.result.spin[0, 2] < 3
    assert -3.5 < attempt.result.orbital[0, 2] < -1
    assert 2.3 < attempt.result.f_occupation[0] < 3.1
