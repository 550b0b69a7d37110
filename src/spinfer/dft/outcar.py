"""VASP's OUTCAR files, as rows of the table of runs."""

import hashlib
import re
from pathlib import Path

import numpy as np

from spinfer.crystal import ACTINIDES, Structure
from spinfer.crystal.reading import read_text
from spinfer.dft.cells import MagneticCell
from spinfer.dft.result import NO_MOMENT, Result
from spinfer.dft.table import Row, cell_columns, new_row, result_columns
from spinfer.errors import InputError, located

_NUMBER = r"-?\d*\.\d+(?:E[+-]\d+)?"
_RELAXATIONS = ("1", "2", "3")  # values of IBRION


class _NoData(Exception):
    """The file holds no moments that can be used."""


def is_outcar(path: Path) -> bool:
    return "OUTCAR" in path.name.upper() and path.suffix.lower() != ".cif"


def read_outcar(path: str | Path, element: str | None = None) -> Row:
    """The row of one run, for the atoms of `element`: by default the actinides, or else the most magnetic element."""
    path = Path(path)
    key = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    row = new_row(program="VASP", origin=str(path), key=key, start="VASP", status="failed")
    with located(path):
        try:
            text = _run_text(path)
            row["program"] += f" {_version(text)}"
            _fill(row, _Outcar(text), element)
        except _NoData as reason:
            row["note"] = str(reason)
        except InputError:
            raise
        except ValueError, IndexError:
            row["note"] = "The file is cut short or damaged."
    return row


def _run_text(path: Path) -> str:
    """A job that crashed leaves an empty or damaged file, which must not keep the others from being read."""
    try:
        return read_text(path)
    except InputError as error:
        if not path.is_file():
            raise
        raise _NoData(f"The file {error}") from None


def _version(text: str) -> str:
    if found := re.search(r"^ *vasp\.(\S+)", text[:10_000], re.MULTILINE):
        return found[1]
    raise _NoData("The file is empty, or not an OUTCAR: it does not open with VASP's version.")


def _fill(row: Row, outcar: _Outcar, element: str | None) -> None:
    structure = outcar.structure()
    row.update(compound=structure.formula, soc=int(outcar.tag("LSORBIT") == "T"), geometry="given")
    if element and element not in structure.composition:
        raise InputError(f"{structure.formula} holds no {element}. Choose from: {', '.join(structure.composition)}.")
    spin = outcar.spins(len(structure))
    sizes = np.linalg.norm(spin, axis=1)
    actinides = [symbol for symbol in structure.composition if symbol in ACTINIDES]
    symbols = [element] if element else actinides or [structure.elements[sizes.argmax()]]
    sites = structure.sites_of(symbols)
    lead = spin[sites[sizes[sites].argmax()]]
    signs = np.zeros(len(structure), dtype=int)
    signs[sites] = np.where(spin[sites] @ lead < 0, -1, 1)

    notes = []
    orbital = outcar.orbital_moments(spin) if row["soc"] else np.zeros_like(spin)
    if orbital is None:
        notes.append("No orbital moments: set LORBMOM = .TRUE.")
    ueffs = {outcar.ueffs().get(symbol, 0.0) for symbol in symbols}
    if len(ueffs) > 1:
        notes.append("The actinides differ in Ueff: choose one with --element.")
    f_charges = outcar.table("total charge", "f", len(structure))
    soc_energies = np.array(re.findall(rf"E_soc: *({_NUMBER})", outcar.last_step)[-len(structure) :], dtype=float)
    if fault := outcar.convergence_fault():
        notes.append(fault)
    result = Result(
        converged=not fault,
        loops=outcar.loops,
        energy=outcar.last(r"energy  without entropy=.*sigma->0\) ="),
        fermi_energy=outcar.last("E-fermi :"),
        spin=spin[sites],
        orbital=None if orbital is None else orbital[sites],
        f_occupation=None if f_charges is None else f_charges[sites],
        soc_energy=soc_energies[sites] if len(soc_energies) == len(structure) else None,
    )
    if row["soc"] and np.linalg.norm(lead) > NO_MOMENT:
        direction = lead / lead[np.abs(lead).argmax()]
        row["axis"] = "xyz " + " ".join(f"{part + 0.0:g}" for part in direction.round(2))
    row.update(cell_columns(MagneticCell(structure, tuple(signs.tolist()))), **result_columns(result))
    row.update(
        order=row["state"],
        ueff_eV=ueffs.pop() if len(ueffs) == 1 else None,
        geometry="relaxed" if outcar.is_relaxation else "given",
        precision=f"ENCUT {float(outcar.tag('ENCUT')):g} eV",
        k_mesh=f"{outcar.tag('NKPTS')} points",
        cpu_s=outcar.cpu_seconds(),
        note=" ".join(notes) or None,
    )


class _Outcar:
    def __init__(self, text: str) -> None:
        self.text = text
        self.opening = text[: text.index("- Iteration ")]
        # VASP 6 first repeats the INCAR as it was typed; the values that it used follow.
        self.settings = self.opening[self.opening.index("Dimension of arrays") :]
        self.last_step = text[text.rindex("- Iteration ") :]
        self.loops = int(re.findall(r"\( *(\d+)\)", self.last_step[:40])[0])
        self.is_relaxation = self.tag("IBRION") in _RELAXATIONS and int(self.tag("NSW")) > 0
        self.species = re.findall(r"TITEL *= *\S+ +([A-Z][a-z]?)", self.opening)

    def tag(self, name: str) -> str:
        return re.findall(rf"\b{name} *= *([^\s;]+)", self.settings)[0]

    def last(self, label: str) -> float:
        return float(re.findall(rf"{label} *({_NUMBER})", self.last_step)[-1])

    def _rows(self, heading: str, skipped: int, count: int) -> np.ndarray:
        """Three numbers from each line after the heading's last appearance. Columns may run into each other."""
        start = self.text.rindex(heading)
        lines = self.text[start : start + 200 * (count + 3)].splitlines()[1 + skipped : 1 + skipped + count]
        return np.array([re.findall(r"-?\d+\.\d+", line)[:3] for line in lines], dtype=float).reshape(count, 3)

    def structure(self) -> Structure:
        counts = re.findall(r"ions per type *=(.*)", self.settings)[0].split()
        symbols = np.repeat(self.species, np.array(counts, dtype=int)).tolist()
        lattice = self._rows("direct lattice vectors", 0, 3)
        if " POSITION " in self.text:
            positions = self._rows(" POSITION ", 1, len(symbols)) @ np.linalg.inv(lattice)
        else:
            positions = self._rows("position of ions in fractional", 0, len(symbols))
        return Structure.from_arrays(lattice, positions, symbols)

    def ueffs(self) -> dict[str, float]:
        if "is selected, type is set to LDAUTYPE" not in self.settings:
            return {}
        shell, u, j = (re.findall(rf"species LDAU{name} *=(.*)", self.settings)[0].split() for name in "LUJ")
        values = (round(float(u[i]) - float(j[i]), 6) if int(shell[i]) >= 0 else 0.0 for i in range(len(shell)))
        return dict(zip(self.species, values, strict=True))

    def table(self, heading: str, column: str, atoms: int) -> np.ndarray | None:
        """One column of the last table of values per atom, if that is from the last step."""
        found = list(
            re.finditer(rf"{re.escape(heading)}\s+# of ion(.*)\n *-+ *\n((?:.*\n){{{atoms}}})", self.last_step)
        )
        if not found or column not in (names := found[-1][1].split()):
            return None
        values = np.array(re.findall(r"-?\d+\.\d+", found[-1][2]), dtype=float).reshape(atoms, len(names))
        return values[:, names.index(column)]

    def _vectors(self, name: str, atoms: int) -> np.ndarray | None:
        parts = [part for axis in "xyz" if (part := self.table(f"{name} ({axis})", "tot", atoms)) is not None]
        return np.column_stack(parts) if parts else None

    def _spin_frame(self) -> np.ndarray:
        heading = "matrix from SAXIS to cartesian"
        return self._rows(heading, 1, 3) if heading in self.opening else np.eye(3)

    def spins(self, atoms: int) -> np.ndarray:
        if self.tag("ISPIN") == "1" and self.tag("LNONCOLLINEAR") == "F":
            raise _NoData("The run is not spin-polarized: set ISPIN = 2.")
        if "General timing" not in self.last_step:
            raise _NoData("The run did not finish.")
        spins = self._vectors("magnetization", atoms)
        if spins is None:
            raise _NoData("The file lists no moments per atom: set LORBIT = 11.")
        return spins * [0, 0, 1] if spins.shape[1] == 1 else spins @ self._spin_frame().T

    def orbital_moments(self, spins: np.ndarray) -> np.ndarray | None:
        written = self._vectors("orbital moment", len(spins))
        if written is None:
            return None
        # The file does not name their frame: Cartesian, or that of SAXIS like the spins'. They lie along the spins.
        frames = written, written @ self._spin_frame().T
        return max(frames, key=lambda moments: np.abs((moments * spins).sum(axis=1)).sum())

    def convergence_fault(self) -> str:
        if int(self.tag("ICHARG")) >= 10:
            return "The run is not self-consistent (ICHARG is 10 or more)."
        # VASP 5 says that EDIFF is reached also when it runs out of loops.
        change = abs(self.last(r"total energy-change \(2. order\) :"))
        ran_out = self.loops >= int(self.tag("NELM")) and change > float(self.tag("EDIFF"))
        if ran_out or "EDIFF was not reached" in self.last_step or "hard stop" in self.last_step:
            return "The electronic loop did not reach EDIFF."
        if self.is_relaxation and "reached required accuracy" not in self.last_step:
            return "The relaxation did not reach EDIFFG."
        return ""

    def cpu_seconds(self) -> float:
        cores = re.search(r"running (?:on)? *(\d+) (?:total cores|nodes|mpi-ranks)", self.opening)
        return round(self.last(r"Total CPU time used \(sec\):") * (int(cores[1]) if cores else 1), 1)
