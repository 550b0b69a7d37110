import inspect

import pytest

from spinfer.dft import row_structure, shipped_table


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


def test_functions_that_import_pandas_late_have_signatures():
    assert [list(inspect.signature(one).parameters) for one in (shipped_table, row_structure)] == [
        ["everything"],
        ["row"],
    ]


def test_the_shipped_orbitals_have_left_their_saddle_point():
    # Elk alone reports convergence at 4.87 muB after 29 loops. After 460, with a change of 1e-8 hartree, it has 4.070.
    (moment,) = shipped_table().query("compound == 'UAs' and ueff_eV == 4 and soc").orbital_moment
    assert moment == pytest.approx(4.070, abs=0.02)


def test_the_shipped_rows_keep_the_lower_state_of_a_third_start():
    (row,) = shipped_table().query("compound == 'UBi2' and ueff_eV == 4 and not soc").itertuples()
    assert (row.start, row.spin_moment) == ("stepped", pytest.approx(2.25, abs=0.02))


def test_the_shipped_relaxed_volumes_are_near_the_measured_ones():
    # Lattice constants at room temperature. PBE is known to come within about 2% for these.
    measured = {"UN": 4.889, "UC": 4.960, "UP": 5.587, "UAs": 5.777, "UO2": 5.468, "US": 5.489}
    volumes = shipped_table().query("geometry == 'relaxed'").set_index("compound").volume_A3
    assert {name: (4 * volumes[name]) ** (1 / 3) for name in measured} == pytest.approx(measured, rel=0.02)
    assert volumes["NpAl3"] ** (1 / 3) == pytest.approx(4.26, rel=0.02)


def test_the_shipped_energies_rise_ever_more_slowly_with_ueff():
    # Dudarev's term is positive and linear in Ueff, so the lowest energy is concave in it. A trapped state shows.
    for _, series in shipped_table().query("geometry == 'given'").groupby(["compound", "order", "soc"]):
        series = series.sort_values("ueff_eV")
        slopes = series.energy_eV.diff() / series.ueff_eV.diff()
        assert not (slopes < 0).any()
        assert not (slopes.diff() > 0.02).any()
