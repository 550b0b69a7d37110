import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import FortranFile

from spinfer.dft.elk_orbitals import LOOPS_PER_ROUND, relax_orbitals

HEADER = np.array([10, 4, 9], dtype=np.int32)


def write(path, values):
    with FortranFile(path, "w") as file:
        file.write_record(HEADER)
        file.write_record(values)


def read(path):
    with FortranFile(path) as file:
        assert file.read_ints(np.int32).tolist() == HEADER.tolist()
        return file.read_reals(float)


def relax(path, start, loop):
    def run_round():
        values = read(path)
        for _ in range(LOOPS_PER_ROUND):
            values = loop(values)
        write(path, values)
        return values[None]

    write(path, np.array(start, dtype=float))
    return *relax_orbitals(path, read(path)[None], run_round), read(path)


@given(st.floats(0.01, 0.5), st.sampled_from([-1, 1]), st.floats(0.015, 0.05), st.floats(-0.5, 0.8))
def test_a_slow_double_well_ends_in_a_well_however_fast_the_rest_is(tmp_path_factory, offset, side, rate, fast):
    # A saddle point at 0 and wells at +-0.4. A second coordinate follows the first, as the potential does.
    def loop(values):
        slow, follower = values
        return np.array([slow + rate * slow * (1 - (slow / 0.4) ** 2), slow + fast * (follower - slow)])

    at_rest, loops, values = relax(tmp_path_factory.mktemp("elk") / "STATE.OUT", [side * offset, 0], loop)
    assert at_rest
    assert values == pytest.approx([side * 0.4] * 2, abs=0.005)
    assert loops <= 100  # plain loops need up to 390


@pytest.mark.parametrize(("offset", "rate"), [(0.002, 0.02), (0.02, 0.002)])
def test_a_tiny_drift_that_grows_is_followed(tmp_path, offset, rate):
    at_rest, _, values = relax(tmp_path / "STATE.OUT", [offset], lambda x: x + rate * x * (1 - (x / 0.4) ** 2))
    assert at_rest
    assert values == pytest.approx([0.4], abs=0.02)


def test_a_state_that_stops_dead_is_at_rest(tmp_path):
    assert relax(tmp_path / "STATE.OUT", [0.0], np.ones_like)[0]


def test_a_state_that_keeps_drifting_is_not_at_rest(tmp_path):
    at_rest, loops, _ = relax(tmp_path / "STATE.OUT", [0.0], lambda values: values + 1e-4)
    assert (at_rest, loops) == (False, 240)
