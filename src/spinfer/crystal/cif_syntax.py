"""From the text of a CIF to the block that holds its structure."""

import re

from gemmi import cif

from spinfer.errors import InputError

_USED = re.compile(r"_(cell|atom_site|atom_type|symmetry|space_group|chemical_formula_sum)", re.IGNORECASE)
_UNQUOTED = re.compile(r"^(\s*\S+(?:name_H-M\S*|formula_sum)\s+)([^'\"#\s][^#]*?)\s*$", re.IGNORECASE)


def structure_block(text: str) -> cif.Block:
    # The two dialects differ in `_cell.length_a` for `_cell_length_a`, and in CIF 2's lists, which hold nothing we use.
    text = re.sub(r"^([ \t]*_(?:cell|atom_site|symmetry|space_group|space_group_symop))\.", r"\1_", text, flags=re.M)
    if text.startswith("#\\#CIF_2"):
        text = re.sub(r"(?<=\s)\[[-\d\s./,]*\]", "?", text)
    # SpringerMaterials adds blocks whose only atom is a row of question marks.
    blocks = [
        block
        for block in _parse(text.replace("\N{MINUS SIGN}", "-"))
        if not all(map(cif.is_null, block.find_values("_atom_site_fract_x")))
    ]
    if not blocks:
        raise InputError("no atomic positions (_atom_site_fract_x) are listed. Export a CIF with the full structure.")
    if len(blocks) > 1:
        names = ", ".join(f"data_{block.name}" for block in blocks[:5])
        raise InputError(f"the file holds {len(blocks)} structures ({names}). Save the one that you want on its own.")
    return blocks[0]


def _parse(text: str) -> cif.Document:
    try:
        return cif.read_string(text, check_level=0)
    except ValueError, RuntimeError:
        pass
    try:
        return cif.read_string(_structure_only(text), check_level=0)
    except (ValueError, RuntimeError) as error:
        reason = re.sub(r"^\w+:(\d+)\S*", r"line \1:", str(error))
        raise InputError(f"{reason}. This is not valid CIF: correct the line, or export the file again.") from None


def _structure_only(text: str) -> str:
    """With every other item blanked: databases break the syntax in author lists, powder data and names."""
    lines = text.split("\n")
    used = in_text = in_header = False
    loop_line = None
    for number, line in enumerate(lines):
        words = line.split()
        first = words[0].lower() if words else "#"
        if in_text or line.startswith(";"):
            in_text, in_header = in_text != line.startswith(";"), False
        elif first.startswith("data_"):
            lines[number], used = "_".join(words), False
            continue
        elif first == "loop_":
            in_header, loop_line = True, None if words[1:] else number
            used = bool(words[1:] and _USED.match(words[1]))
        elif first.startswith("_") and loop_line is not None:  # a loop's first column says what it is about
            used = bool(_USED.match(first))
            lines[loop_line], loop_line = "loop_" * used, None
        elif first.startswith("_") and not in_header:
            used, line = bool(_USED.match(first)), _UNQUOTED.sub(r'\1"\2"', line)
        elif not first.startswith(("_", "#")):
            in_header = False
        lines[number] = line * used
    return "\n".join(lines)
