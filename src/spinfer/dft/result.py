"""What a finished run says about its actinides, whichever program made it."""

from dataclasses import dataclass

import numpy as np

# Below this spin moment, in muB, a site counts as not magnetic.
NO_MOMENT = 0.05


@dataclass(frozen=True, eq=False)
class Result:
    """Arrays have one row per actinide. Moments are Cartesian vectors in muB, and energies are in eV."""

    converged: bool
    loops: int
    energy: float  # of the cell
    fermi_energy: float
    spin: np.ndarray
    orbital: np.ndarray | None  # None where the program did not report it
    f_occupation: np.ndarray | None
    l_dot_s: np.ndarray | None = None  # summed over the 5f electrons
    soc_energy: np.ndarray | None = None
    potential_change: float | None = None  # in the last loop, in hartree

    @property
    def state(self) -> str:
        """The order that the run ended in, which need not be the one that it started from."""
        sizes = np.linalg.norm(self.spin, axis=1)
        if sizes.max() < NO_MOMENT:
            return "nonmagnetic"
        alignment = np.linalg.norm(self.spin.sum(axis=0)) / sizes.sum()
        return "FM" if alignment > 0.9 else "AFM" if alignment < 0.1 else "ferrimagnetic"
