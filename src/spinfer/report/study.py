"""What `spinfer study` writes: one HTML page, its numbers as JSON, and the curation log."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from spinfer.files import csv_text
from spinfer.folders import publish, refuse_to_overwrite
from spinfer.learning.paper.external import EXTERNAL_SETS
from spinfer.learning.paper.regressors import ALGORITHMS
from spinfer.report import study_figures as figures
from spinfer.report.page import data_uri, figure_style, render_page, svg_bytes
from spinfer.report.study_figures import Results, split_name

_FILES = ("study.json", "dropped.csv", "report.html")
# The published test RMSE of the forest at the largest training set.
_PUBLISHED = {"spin": 0.17, "orbital": 0.19, "ordering": 0.12}


def check_study_folder(folder: Path, tables: Sequence[Path]) -> None:
    refuse_to_overwrite(folder, _FILES, tables)


def write_study(results: Results, folder: str | Path) -> None:
    strict = json.loads(json.dumps(results), parse_constant=lambda _: None)  # JSON has no NaN
    dropped = csv_text(("place", "formula", "reason"), (list(row.values()) for row in results["dropped"]))
    with figure_style():
        images = {kind: _images(found) for kind, found in results["endpoints"].items()}
        total = results["total_moment"]
        total_image = _image(figures.total_moments(total)) if total else None
    page = render_page(
        "study.html",
        title="Actinide magnetism: a study of the data",
        study=results,
        images=images,
        total_image=total_image,
        algorithms=ALGORITHMS,
        external_sizes=EXTERNAL_SETS,
        published=_PUBLISHED,
        split_name=split_name,
        score=_score,
        curve_cells=_curve_cells,
    )
    texts = json.dumps(strict), dropped, page
    publish(Path(folder), {name: text.encode() for name, text in zip(_FILES, texts, strict=True)})


def headline_text(results: Results) -> str:
    lines = []
    for found in results["endpoints"].values():
        grouped, rows = found["scores"][found["headline"]], found["scores"]["rows"]
        lines.append(
            f"{found['name'].capitalize()}, RMSE with {split_name(found['headline'])}: "
            f"spinfer {_score(grouped['spinfer'])}, the paper's forest {_score(grouped['RFR'])}. "
            f"On the paper's row resampling, its forest gets {_score(rows['RFR'])}."
        )
    return "\n".join(lines)


def _images(found: Results) -> dict[str, str]:
    drawings = figures.pearson_maps, figures.inference_tree, figures.medians, figures.hill_plot, figures.importances
    images = {draw.__name__: _image(draw(found)) for draw in (*drawings, figures.learning_curves)}
    held_out = {
        ("any rows (the paper)" if name == "rows" else split_name(name)): part
        for name, part in found["hold_out"].items()
    }
    images["hold_out"] = _image(figures.ensembles(found, held_out))
    if found["external"]:
        images["external"] = _image(figures.ensembles(found, found["external"]["sets"]))
    return images


def _image(figure: Figure) -> str:
    return data_uri(svg_bytes(figure))


def _score(score: dict[str, Any]) -> str:
    if not score:
        return "too few rows"
    return _error(score["rmse"]) + (f" ({score['accuracy']:.0%} right)" if "accuracy" in score else "")


def _error(size: float) -> str:
    """Plain linear regression can miss by orders of magnitude, and then its digits mean nothing."""
    return f"{size:.2f}" if size < 10 else ">10"


def _curve_cells(curves: Results, split: str, algorithm: str) -> list[str]:
    """The test error and its excess over the training error, at 50 rows and at the most."""
    sizes, curve = curves["sizes"], curves["errors"][split][algorithm]
    cells = []
    for size in (50, sizes[-1]):
        test, train = (curve[part][sizes.index(size)] if size in sizes else None for part in ("test", "train"))
        cells += ["–", "–"] if test is None or train is None else [_error(test), _error(test - train)]
    return cells
