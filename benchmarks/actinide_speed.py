"""CPU time of the orbital field matrix and of `spinfer screen`, side by side with matminer.

python benchmarks/actinide_speed.py [--structures ../shared/data/actinides/structures] [--sample 500]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np


def timed(function, argument):
    start = time.process_time()
    return function(argument), time.process_time() - start


def command_cost(*arguments):
    """CPU seconds and peak megabytes of a whole command, start-up included."""
    child = subprocess.Popen([sys.executable, "-m", "spinfer", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"spinfer {arguments[0]} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare_matrices(files, sample):
    # Imported only now, since a child's peak memory starts from its parent's.
    from matminer.featurizers.structure import OrbitalFieldMatrix
    from pymatgen.core import Element, Structure

    from spinfer.crystal import read_structure
    from spinfer.learning.paper.orbital_field import orbital_field_matrix, valence_vector

    warnings.simplefilter("ignore")
    featurizer, results = OrbitalFieldMatrix(period_tag=False, flatten=False), []
    # With recent pymatgen, matminer counts core shells as valence shells. The comparison is of the geometry.
    featurizer.ohvs = {number: np.matrix(valence_vector(Element.from_Z(number).symbol)) for number in featurizer.ohvs}
    orbital_field_matrix(read_structure(files[0]))
    for index in np.random.default_rng(0).permutation(len(files))[:sample]:
        try:
            (theirs,), their_time = timed(featurizer.featurize, Structure.from_file(files[index]))
        except ValueError, KeyError, AttributeError, RuntimeError:
            continue
        ours, our_time = timed(orbital_field_matrix, read_structure(files[index]))
        results.append((their_time, our_time, np.abs(ours - theirs.T).max() < 1e-3))  # its rows are neighbours
    their_time, our_time, same = np.sum(results, axis=0)
    print(f"Matrix of {len(results)} structures: matminer {their_time:.1f} s, spinfer {our_time:.2f} s")
    print(f"Ratio {their_time / our_time:.0f}; {same:.0f} matrices agree to 0.001")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    shared = Path(__file__).resolve().parents[2] / "shared"
    parser.add_argument("--structures", type=Path, default=shared / "data" / "actinides" / "structures")
    parser.add_argument("--sample", type=int, default=500, help="structures drawn at random for the matrix")
    options = parser.parse_args()
    files = sorted(options.structures.glob("*.cif"))
    if not files:
        parser.exit(message=f"Skipped: needs CIF files in {options.structures}.\n")

    with tempfile.TemporaryDirectory() as folder:
        command_cost("screen", files[0])  # compiles what is not in Numba's cache
        for name, source in (("one structure", files[0]), (f"{len(files)} structures", options.structures)):
            seconds, megabytes = command_cost("screen", source, "-o", Path(folder) / "screened.csv")
            print(f"spinfer screen, {name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    compare_matrices(files, options.sample)


if __name__ == "__main__":
    main()
