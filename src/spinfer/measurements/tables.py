"""From a table's labelled columns to sweeps: long tables, wide ones, and blocks stacked under titles."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from spinfer.errors import InputError, did_you_mean
from spinfer.measurements.grid import Grid, names_in, split_cells
from spinfer.measurements.headings import ColumnsUnknown
from spinfer.measurements.labels import CONDITIONS, Label, find_conditions
from spinfer.measurements.notation import find_unit, plain
from spinfer.measurements.numerals import is_missing
from spinfer.measurements.sweep import KEYS, Notes, Sweep

_BASES = ("mole", "gram", "sample", "arbitrary")
_EXAMPLES = {"T": "K", "B": "T", "chi": "cm3/mol", "chiT": "cm3 K/mol", "1/chi": "mol/cm3", "mu_eff": "muB"}
_EXAMPLES |= {"M": "muB", "C": "J/mol/K", "C/T": "J/mol/K2"}
_MOST_ASIDES = 2000
_MEASURED_AT = re.compile(
    r"\b(?:measure|record|collect|taken|data|isotherm|loop|sweep|scan|run|curve|magneti[sz]|moment|susceptib|heat cap"
    r"|specific heat|chi|[mc]\b|mvs|z?fc\b)(?!.*\b(?:\w+ed|\w+ing|peak|max\w*|transition|anomaly)\s*$)",
    re.IGNORECASE,
)


@dataclass
class _Block:
    """Columns that belong together: conditions, and what was measured under them."""

    conditions: dict[str, int] = field(default_factory=dict)
    measured: list[int] = field(default_factory=list)


def read_sweeps(grid: Grid, labels: dict[int, Label], choice: str | None, notes: Notes) -> list[Sweep]:
    labels = _usable(labels, grid, notes)
    numbers = grid.numbers(labels)
    empty = [at for at, values in numbers.items() if np.isnan(values).all()]
    notes.steps += [f'The column "{labels[at].text}" is empty.' for at in empty]
    labels = {at: label for at, label in labels.items() if at not in empty}
    if not any(label.measured for label in labels.values()):
        raise InputError("No row has a measured value: the column for it is empty.")
    titles = _text_rows(grid, numbers, notes)
    blocks = _blocks(labels, numbers)
    chosen = _choose(blocks, labels, numbers, choice, notes)
    sweeps = []
    for block in blocks:
        for at in (at for at in block.measured if at in chosen):
            label = labels[at]
            assert label.unit
            sweep = Sweep(
                label.text, label.role, label.unit, numbers[at], grid.lines, errors=_errors(at, labels, numbers)
            )
            sweep = _with_conditions(sweep, at, block, labels, numbers)
            scan = next((numbers[at] for at, label in labels.items() if label.role == "scan"), None)
            # In a wide table, a curve that is shorter than the others ends in empty cells.
            own = [numbers[at]] + [numbers[place] for place in block.conditions.values() if len(block.measured) == 1]
            padding = np.isnan(own).all(axis=0) | np.isin(grid.lines, list(titles))
            if len(block.measured) > 1:
                notes.left_out(
                    grid.lines[padding & ~np.isnan(list(numbers.values())).all(0)], f'with no "{label.text}"'
                )
            sweeps.append(_with_titles(replace(sweep, groups=scan), grid, titles, notes).take(~padding))
    return sweeps


def _usable(labels: dict[int, Label], grid: Grid, notes: Notes) -> dict[int, Label]:
    """The columns whose quantity and unit are known. It is an error if a needed one is not among them."""
    labels = dict(sorted(labels.items()))
    for at, label in labels.items():  # sigma is the mass magnetization where it is no other column's error
        unit = find_unit("M", label.unit_text) if re.match("σ|sigma", label.text.lower()) else None
        if unit and not any(other.measured for other in labels.values()):
            labels[at] = replace(label, role="M", unit=unit)
    known = {at: label for at, label in labels.items() if label.unit or label.role in ("error", "scan")}
    roles = {label.role for label in known.values()}
    has_values = any(label.measured for label in known.values())
    for at, label in labels.items():
        needed = (label.role in CONDITIONS and label.role not in roles) or (label.measured and not has_values)
        timer = label.role == "T" and label.unit_text.lower() in ("s", "ms", "us", "sec", "min", "h")
        if needed and not timer and not label.unit and at in grid.filled:
            raise ColumnsUnknown(label.why_no_unit(), _example(labels, grid))
    if not has_values or not roles.intersection(CONDITIONS):
        raise ColumnsUnknown(_why_unknown(labels, grid, has_values), _example(labels, grid))
    if grid.filled[-1] > max(labels) and len(grid.filled) > len(labels):
        commas = " If commas also mark decimals here, save the file with semicolons." * (grid.separator == ",")
        cause = f"The rows have {len(grid.filled)} numbers and the header has {len(labels)} names.{commas}"
        raise ColumnsUnknown(cause, _example(labels, grid))
    names = {at: f'"{label.text}"' for at, label in labels.items() if label.text}
    unused = [names.get(at, f"column {at + 1}") for at in grid.filled if at not in known]
    if unused:
        notes.steps.append(f"Passed over {', '.join(unused)}.")
    return known


def _why_unknown(labels: dict[int, Label], grid: Grid, has_values: bool) -> str:
    texts = [label.text for label in labels.values() if label.text]
    if not has_values and any(re.match(r"(?:chi|χ|x|m)\w*\s*['′″\"]|ac\b", text.lower()) for text in texts):
        return "The table holds only AC susceptibility, and spinfer fits DC data."
    if sum(bool(label.conditions) for label in labels.values()) > 1 and not has_values:
        return "The header gives each curve's conditions, but the quantities and their units are missing."
    if not texts:
        return f"The file's {len(grid.filled)} columns have no names, so their quantities and units are missing."
    lacking = "a temperature or a field" if has_values else "a susceptibility, a moment or a heat capacity"
    return f"None of the columns ({', '.join(texts[:8])}) is known as {lacking} with its unit."


def _example(labels: dict[int, Label], grid: Grid) -> tuple[str, ...]:
    """`columns` as it might read for this file."""
    stated = [role for label in labels.values() for role in label.conditions]
    roles = [labels.get(at, Label("")) for at in grid.filled]
    if not any(label.measured for label in roles):
        roles = list(map(_by_unit, roles))
    if len(stated) > 1 or not any(label.measured for label in roles):
        pair = ("H (Oe)", "M (muB)") if "T" in stated else ("T (K)", "chiT (cm3 K/mol)")
        return pair + ("skip",) * (min(len(roles), 12) - 2) * (len(stated) < 2)
    return tuple(
        f"{label.role} ({label.unit.text if label.unit else _EXAMPLES[label.role]})"
        if label.role in _EXAMPLES
        else "skip"
        for label in roles
    )


def _by_unit(label: Label) -> Label:
    """What a column such as `ZFC (emu/g)` may be. That is only ever offered to the user."""
    bracket = re.search(r"[(\[](.+)[)\]]", label.text)
    for role in ("M", "B", "chi", "chiT", "C") if bracket and not label.role else ():
        if bracket and (unit := find_unit(role, bracket[1])):
            return replace(label, role=role, unit=unit)
    return label


def _text_rows(grid: Grid, numbers: dict[int, np.ndarray], notes: Notes) -> dict[int, str]:
    """Report what is not numbers among the rows, and return the lines of text."""
    missing = np.isnan(np.array(list(numbers.values())))
    titles, blank, uneven = dict(grid.asides), [], set(grid.uneven)
    worded: dict[int, str] = {}
    for row in np.flatnonzero(missing.any(axis=0)).tolist():
        cells, line = grid.cells(row), int(grid.lines[row])
        words = [cells[at] for at in numbers if at < len(cells) and np.isnan(numbers[at][row])]
        words = [word for word in words if not is_missing(word)]
        count = len(numbers) - np.count_nonzero(missing[:, row])
        if count > 1 or (count and not (words and find_conditions(" ".join(cells)))):
            worded.update((line, word) for word in words)
        elif not all(map(is_missing, cells)):
            titles[line] = grid.separator.join(cells)
        elif line not in uneven:
            blank.append(line)
    heading = {tuple(filter(None, split_cells(line.lower().lstrip("# "), grid.separator))) for line in grid.top}
    last_row = grid.lines[np.count_nonzero(~missing, axis=0) > 1].max(initial=0)
    for line, text in sorted(titles.items())[:_MOST_ASIDES]:
        cells = list(filter(None, split_cells(text.lower().lstrip("# "), grid.separator)))
        if line < last_row and tuple(cells) not in heading and names_in(text, grid.separator) > 1:
            raise InputError(f"line {line} starts a second table with other columns. Give each table its own file.")
    notes.left_out(blank, "with no numbers")
    notes.left_out(titles, "of text")
    notes.left_out(grid.uneven, "with too few or too many cells to tell the columns apart", warn=True)
    if worded:
        line, word = next(iter(worded.items()))
        notes.warnings.append(
            f'{len(worded)} row(s) have text in place of a number, such as "{word[:30]}" on line {line}.'
        )
    return titles


def _blocks(labels: dict[int, Label], numbers: dict[int, np.ndarray]) -> list[_Block]:
    places = [at for at, label in labels.items() if label.measured or label.role in CONDITIONS]
    leads = labels[places[0]].measured  # each value stands before its conditions
    blocks = [_Block()]
    for at in reversed(places) if leads else places:
        role = labels[at].role
        if role not in CONDITIONS:
            blocks[-1].measured.append(at)
            continue
        if blocks[-1].measured:
            blocks.append(_Block())
        rival = blocks[-1].conditions.get(role)
        if rival is None or labels[at].rank > labels[rival].rank:
            blocks[-1].conditions[role] = at
    # Conditions belong with their neighbours, unless each is a table's own axis.
    merged = blocks[:1]
    for block in blocks[1:]:
        last = merged[-1]
        repeats = block.conditions.keys() & last.conditions.keys()
        axes = [numbers[at] for at in (*last.conditions.values(), *block.conditions.values())]
        if block.measured and (repeats or _independent(axes)):
            inherited = {role: at for role, at in last.conditions.items() if repeats and role not in repeats}
            merged.append(_Block(inherited | block.conditions, block.measured))
        else:
            better = {role: block.conditions[role] for role in repeats}
            better = {role: at for role, at in better.items() if labels[at].rank > labels[last.conditions[role]].rank}
            merged[-1] = _Block(block.conditions | last.conditions | better, last.measured + block.measured)
    return sorted(
        (_Block(block.conditions, sorted(block.measured)) for block in merged), key=lambda each: each.measured
    )


def _independent(axes: list[np.ndarray]) -> bool:
    """Whether these conditions are the axes of tables that stand side by side."""
    missing = np.isnan(axes)
    if (missing != missing[0]).any(axis=0).mean() > 0.1:
        return True
    # A step counts if it is large for evenly spaced points, or for logarithmically spaced ones.
    steps = [np.minimum(0.2 * np.nanmax(np.abs(axis)) / len(axis), 0.02 * np.abs(axis[1:])) for axis in axes]
    moving = [np.abs(np.diff(axis)) > step for axis, step in zip(axes, steps, strict=True)]
    return len(axes[0]) > 2 and bool(np.all(moving, axis=0).mean() > 0.6)


def _choose(
    blocks: list[_Block], labels: dict[int, Label], numbers: dict[int, np.ndarray], choice: str | None, notes: Notes
) -> set[int]:
    """The columns to use. One measurement saved in several forms, such as chi and chiT, counts once."""
    measured = [at for block in blocks for at in block.measured]
    if choice is not None:
        for matches in (
            lambda label: label.text.lower() == choice.lower(),
            lambda label: label.role.lower() == choice.lower(),
            lambda label: choice.lower() in label.text.lower(),
        ):
            if named := [at for at in measured if matches(labels[at])]:
                measured = named
                break
        else:
            hint = did_you_mean(choice, [labels[at].text for at in measured])
            raise InputError(f'moment_column = "{choice}" names no measured column. {hint}')

    def form(at: int) -> tuple[int, bool, str, str]:
        label = labels[at]
        assert label.unit
        return _BASES.index(label.unit.basis), label.role in ("M", "C/T"), label.role, label.unit.text

    chosen: set[int] = set()
    for block in blocks:
        for heat in (False, True):
            family = [at for at in block.measured if at in measured and labels[at].role.startswith("C") == heat]
            for stated in {tuple(sorted(labels[at].conditions.items())) for at in family}:
                alike = [at for at in family if tuple(sorted(labels[at].conditions.items())) == stated]
                while alike:
                    best = form(min(alike, key=lambda at: form(at)[:2]))
                    chosen.update(taken := [at for at in alike if form(at) == best])
                    # A form that fills other rows is another measurement.
                    open_rows = np.logical_and.reduce([np.isnan(numbers[at]) for at in taken])
                    alike = [at for at in alike if open_rows[~np.isnan(numbers[at])].mean() > 0.5]
    if others := [f'"{labels[at].text}"' for at in measured if at not in chosen]:
        used = ", ".join(f'"{labels[at].text}"' for at in sorted(chosen))
        notes.steps.append(f"Used {used} and not {', '.join(others)}; `moment_column` chooses another.")
    return chosen


def _errors(at: int, labels: dict[int, Label], numbers: dict[int, np.ndarray]) -> np.ndarray | None:
    """The stated errors that follow a column, or that stand anywhere in a table of one curve."""
    measured = [place for place, label in labels.items() if label.measured]
    stop = min((place for place in measured if place > at), default=max(labels) + 1)
    unit = labels[at].unit
    assert unit
    for place, label in labels.items():
        if label.role == "error" and (at < place < stop or len(measured) == 1):
            if label.unit_text == "%":
                return np.abs(numbers[place] * numbers[at]) / 100
            own = find_unit(labels[at].role, label.unit_text) if label.unit_text else unit
            if own and own.basis == unit.basis:
                return numbers[place] * (own.factor / unit.factor)
    return None


def _with_conditions(
    sweep: Sweep, at: int, block: _Block, labels: dict[int, Label], numbers: dict[int, np.ndarray]
) -> Sweep:
    stated: dict[str, float] = {}
    for place in (*block.conditions.values(), at):
        stated |= labels[place].conditions
    arrays = {role: np.full(len(sweep), size) for role, size in stated.items()}
    for role, place in block.conditions.items():
        unit = labels[place].unit
        assert unit
        if role not in stated or len(block.conditions) == 1 or len(block.measured) == 1:
            arrays[role] = numbers[place] * unit.factor + unit.offset
    return replace(sweep, temperature=arrays.get("T"), field=arrays.get("B"))


def _with_titles(sweep: Sweep, grid: Grid, titles: dict[int, str], notes: Notes) -> Sweep:
    """Take a condition that has no column from lines such as `T = 2 K`, each for the rows below it."""
    texts = dict(enumerate(grid.top, 1)) | titles
    for role in (role for role in CONDITIONS if sweep.condition(role) is None):
        stated: dict[int, set[float]] = {}
        for line, text in sorted(texts.items())[:_MOST_ASIDES]:
            for which, size, words in find_conditions(text):
                alone = not re.search(r"[^\W_]", text.replace(words, ""))
                opens = re.search(rf"(?:^|[^\w\s]|\s\s)\s*{re.escape(words)}", text) and re.search("[=:]", words)
                # `dried at 350 K` is no condition of the measurement.
                taken_at = re.match(r"at\b|@", words, re.I) and _MEASURED_AT.search(plain(text).partition(words)[0])
                if which == role and (alone or opens or taken_at or re.match(r"(?:T|B|H|u0H) ?=", words)):
                    stated.setdefault(int(np.searchsorted(grid.lines, line)), set()).add(size)
        starts = sorted(row for row in stated if row < len(sweep))
        if not starts or (starts == [0] and len(stated[0]) > 1):
            continue
        if starts[0] > 0 or any(len(stated[row]) > 1 for row in starts):
            raise InputError(
                f"Lines of text among the rows change the {KEYS[role]}, but do not give one for each block of "
                f"rows. Put a line such as `{'T = 2 K' if role == 'T' else 'B = 1 T'}` above each, or add a column."
            )
        values = np.repeat([min(stated[row]) for row in starts], np.diff([*starts, len(sweep)]))
        sweep = sweep.with_condition(role, values)
        if (step := f"Took the {KEYS[role]} from the text above the rows.") not in notes.steps:
            notes.steps.append(step)
    return sweep
