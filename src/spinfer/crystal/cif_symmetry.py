"""The symmetry operations that a CIF lists or names."""

import re
from collections.abc import Iterable

import gemmi
import numpy as np
from gemmi import cif

from spinfer.errors import InputError

Operations = tuple[np.ndarray, np.ndarray]  # rotations and translations

_LISTS = (
    "_space_group_symop_operation_xyz",
    "_symmetry_equiv_pos_as_xyz",
    "_space_group_symop_magn_operation.xyz",
    "_space_group_symop.magn_operation_xyz",
    "_space_group_symop_magn_operation_xyz",
)
_MAGNETIC_CENTRINGS = ("_space_group_symop_magn_centering.xyz", "_space_group_symop_magn_centering_xyz")
_HALL_SYMBOLS = ("_space_group_name_Hall", "_symmetry_space_group_name_Hall")
_NAMES = ("_space_group_name_H-M_alt", "_symmetry_space_group_name_H-M")
_NUMBERS = ("_space_group_IT_number", "_symmetry_Int_Tables_number")


def possible_operations(block: cif.Block, lattice: np.ndarray) -> dict[str, Operations]:
    """The operations by the name of their setting: one entry, or two where the file leaves the origin open."""
    if listed := _values(block, _LISTS):
        rotations, translations = _parse(listed)
        shifts = _parse(_values(block, _MAGNETIC_CENTRINGS) or ["x,y,z"])[1]
        centred = np.repeat(rotations, len(shifts), axis=0), (translations[:, None] + shifts).reshape(-1, 3)
        settings = {"as listed": centred}
    elif hall := _values(block, _HALL_SYMBOLS):
        try:
            settings = {hall[0]: _parse(operation.triplet() for operation in gemmi.symops_from_hall(hall[0]))}
        except RuntimeError, ValueError:
            raise InputError(f"{hall[0]!r} is not a Hall symbol. Correct it, or list the operations.") from None
    else:
        groups = _named_groups(block, lattice)
        settings = {group.xhm(): _parse(operation.triplet() for operation in group.operations()) for group in groups}

    metric = lattice @ lattice.T
    for rotations, _ in settings.values():
        if np.abs(rotations.transpose(0, 2, 1) @ metric @ rotations - metric).max() > 0.05 * metric.max():
            raise InputError("the cell's lengths and angles do not have the space group's symmetry. Check both.")
    return settings


def group_beyond_list(block: cif.Block, lattice: np.ndarray) -> gemmi.SpaceGroup | None:
    """The named space group, if it has more operations than the file lists."""
    listed = _values(block, _LISTS)
    if not listed or _values(block, _MAGNETIC_CENTRINGS):
        return None
    try:
        group = _named_groups(block, lattice)[0]
    except InputError:
        return None
    return group if len(group.operations()) > len(listed) else None


def _values(block: cif.Block, tags: Iterable[str]) -> list[str]:
    for tag in tags:
        if values := [cif.as_string(value).strip() for value in block.find_values(tag) if not cif.is_null(value)]:
            return values if all(values) else []
    return []


def _named_groups(block: cif.Block, lattice: np.ndarray) -> list[gemmi.SpaceGroup]:
    names = _values(block, _NAMES) or _values(block, _NUMBERS)
    if not names:
        raise InputError(
            "no symmetry is given. Add _space_group_name_H-M_alt with the space group, or 'P 1' for a whole cell."
        )
    # ICSD marks the origins with S and Z, and the axes with H and R.
    name = re.sub(r"\s+([SZHR])$", lambda mark: ":" + {"S": "1", "Z": "2"}.get(mark[1], mark[1]), names[0])
    name = re.sub(r"\s*\(?(?:origin choice |O)([12])\)?$", r":\1", name, flags=re.IGNORECASE).replace("_", "")
    code = _values(block, ["_space_group_IT_coordinate_system_code"])
    lengths = np.linalg.norm(lattice, axis=1)
    hexagonal = abs(lattice[0] @ lattice[2]) < 0.01 * lengths[0] * lengths[2] and lattice[0] @ lattice[1] < -0.1
    group = gemmi.find_spacegroup_by_name(name, prefer="H" if hexagonal else "R")
    if group is None:
        raise InputError(f"{names[0]!r} is not a known space group. Correct it, or list the symmetry operations.")
    if group.ext not in ("1", "2") or ":" in name:
        return [group]
    origins = code if code in (["1"], ["2"]) else ["1", "2"]
    return [gemmi.SpaceGroup(f"{group.hm}:{origin}") for origin in origins]


def _parse(triplets: Iterable[str]) -> Operations:
    """Operations such as `-y+1/2, x-y, z+0.25`. gemmi's parser takes only shifts in 24ths, which supercells exceed."""
    matrices = []
    for triplet in triplets:
        rows = "".join(triplet.lower().split()).split(",")[:3]  # a fourth entry is time reversal
        matrix = np.zeros((3, 4))
        for row, expression in zip(matrix, rows, strict=False):
            for term in re.findall(r"[+-]?[^+-]+", expression):
                parts = re.fullmatch(r"([+-]?)(\d+\.?\d*|\.\d+)?(?:/([1-9]\d*))?\*?([xyz]?)", term)
                if parts is None:
                    raise InputError(f"{triplet!r} is not a symmetry operation. Write it like '-y, x-y, z+1/2'.")
                sign, size, divisor, axis = parts.groups()
                row["xyz".index(axis) if axis else 3] += float(sign + (size or "1")) / int(divisor or 1)
        matrices.append(matrix)
    stack = np.array(matrices)
    if not np.allclose(np.abs(np.linalg.det(stack[:, :, :3])), 1):
        raise InputError("a symmetry operation is incomplete. Write each like '-y, x-y, z+1/2'.")
    return stack[:, :, :3], stack[:, :, 3]
