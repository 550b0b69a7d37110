"""Rebuild the shipped actinide model, and refresh every figure in docs/model-card.md.

python benchmarks/actinide_models.py          everything
python benchmarks/actinide_models.py --elk    only what depends on the Elk set
"""

import argparse
import gzip
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinfer import __version__
from spinfer.crystal import Structure
from spinfer.files import write_text
from spinfer.learning.chemistry_rules import has_empty_shell
from spinfer.learning.compound import Compound
from spinfer.learning.curation import curate
from spinfer.learning.descriptors import as_matrix
from spinfer.learning.elements import F_ACTINIDES
from spinfer.learning.inputs import model_inputs
from spinfer.learning.model import SHIPPED, Model, load_model
from spinfer.learning.moments import fit_moments, moment_labels
from spinfer.learning.ordered_moment import left_out_errors
from spinfer.learning.ordering import LEVEL, class_indices, fit_ordering, scored_rows
from spinfer.learning.paper.endpoints import moment_endpoint, ordering_endpoint
from spinfer.learning.paper.resampling import forest_predictions
from spinfer.learning.plain_spin import fit_plain_spin
from spinfer.learning.screening import chosen_ueff, screen
from spinfer.learning.splits import GROUPINGS, conformal_bound, grouped_folds, groups_of, pick
from spinfer.learning.table import CLASSES, Entry, compounds_of, read_tables, shipped_entries
from spinfer.learning.training import moment_parts, ordering_parts, ordering_table
from spinfer.learning.validation import error_sizes, held_out_moments, moment_scores
from spinfer.parallel import open_executor

ROOT = Path(__file__).resolve().parents[1]
CARD = ROOT / "docs" / "model-card.md"


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def read_spin_set(path):
    entries = []
    with gzip.open(path, "rt") as file:
        for row in map(json.loads, file):
            compound = Compound(Structure.from_arrays(row["lattice"], row["frac_coords"], row["species"]))
            entries.append(Entry(compound, spin=np.abs(row["magmom"])[np.isin(row["species"], F_ACTINIDES)].mean()))
    return entries


def element_means(entries, y, train, test):
    actinides = np.array([entry.compound.actinide for entry in entries])
    alike = (y[train][actinides[train] == actinide] for actinide in actinides[test])
    return np.array([np.nanmean(values if np.isfinite(values).any() else y[train]) for values in alike])


class PlainSpin:
    """The model of the DFT spin set, and five that each leave out a fifth of its compounds."""

    def __init__(self, entries):
        self.entries, self.y = entries, np.array([entry.spin for entry in entries])
        described, groups = [entry.compound.description() for entry in entries], groups_of(entries, "compounds")
        self.model, self.partial, self.fold_of = fit_plain_spin(described, self.y), [], {}
        self.described, self.groups, errors = described, groups, np.zeros(len(entries))
        for fold, (train, test) in enumerate(grouped_folds(groups, 0)):
            self.partial.append(fit_plain_spin(pick(described, train), self.y[train]))
            self.fold_of |= dict.fromkeys(groups[test].tolist(), fold)
            errors[test] = self.partial[-1].predict(pick(described, test)) - self.y[test]
        numbers = np.rint([description["actinide.number"] for description in described])
        self.half_widths = np.transpose(
            [(n, conformal_bound(np.abs(errors[numbers == n]), LEVEL)) for n in (92, 93, 94)]
        )

    def describe(self, compounds, scale):
        """Inputs from a model that has not seen the compound, as a user's new compound will get them."""
        models, inputs = [*self.partial, self.model], {}
        folds = np.array([self.fold_of.get(compound.stoichiometry, len(self.partial)) for compound in compounds])
        for fold in set(folds):
            rows = np.flatnonzero(folds == fold)
            inputs |= zip(rows, model_inputs(pick(compounds, rows), models[fold], scale), strict=True)
        return [inputs[row] for row in range(len(compounds))]

    def section(self, repeats):
        predicted, baseline = np.zeros((2, repeats, len(self.y)))
        for seed in range(repeats):
            for train, test in grouped_folds(self.groups, seed):
                model = fit_plain_spin(pick(self.described, train), self.y[train], seed)
                predicted[seed, test] = model.predict(pick(self.described, test))
                baseline[seed, test] = element_means(self.entries, self.y, train, test)
        actinides, rows = np.array([entry.compound.actinide for entry in self.entries]), []
        for name in ("All", "U", "Np", "Pu"):
            some = (actinides == name) | (name == "All")
            ours, mean = (error_sizes((found - self.y)[:, some]) for found in (predicted, baseline))
            cells = [f"{ours[kind]:.3f} / {mean[kind]:.3f} = {ours[kind] / mean[kind]:.3f}" for kind in ours]
            rows.append([name, some.sum(), *cells])
        empty = np.array([has_empty_shell(entry.compound) for entry in self.entries])
        return (
            table(["Actinide", "Rows", "RMSE: ours / per-element mean", "MAE: ours / per-element mean"], rows)
            + f"\n\nThe empty-shell rule holds for {empty.sum()} of these structures; "
            f"{np.mean(self.y[empty] < 0.3):.0%} of them have a DFT moment under 0.3 μB."
        )


def ordering_section(entries, card, repeats):
    counted = pick(entries, np.flatnonzero(scored_rows(entries)))
    endpoint, rows = ordering_endpoint(counted), []
    for grouping, found in card["scores"].items():
        folds = [fold for seed in range(repeats) for fold in grouped_folds(groups_of(counted, grouping), seed)]
        right = [np.rint(forest_predictions(endpoint, train, test, 0)) == endpoint.y[test] for train, test in folds]
        rows.append(
            [
                grouping.capitalize(),
                f"{found['accuracy']:.1%} ± {100 * found['accuracy_sd']:.1f}",
                f"{np.concatenate(right).mean():.1%}",
                *(f"{found[name]:.1%}" for name in ("surest_third", "confidence", "coverage")),
                f"{found['set_size']:.2f}",
            ]
        )
    header = [
        "Kept apart",
        "Right",
        "The paper's forest",
        "Surest third",
        "Mean stated probability",
        "90% sets cover",
        "Classes per set",
    ]
    return table(header, rows) + (
        f"\n\n{found['compounds']:.0f} compounds, {repeats} repeats of five folds; ± is the scatter between repeats. "
        f"Always naming the largest class gives {found['largest_class']:.0%}."
    )


def as_used_section(entries, describe):
    """One more validation, with chemical systems apart, that also strains each held-out crystal."""
    (x, names), truth, scored = ordering_table(entries, describe), class_indices(entries), scored_rows(entries)
    rng, compounds = np.random.default_rng(0), compounds_of(entries)
    strained = [
        Compound(replace(c.structure, lattice=c.structure.lattice * rng.choice([0.99, 1.01], (3, 1))))
        for c in compounds
    ]
    cells = [
        (x[0], compounds),
        (x[1], compounds),
        (x[2], compounds),
        (as_matrix(describe(strained, 1.0), names), strained),
    ]
    probabilities, possible = np.zeros((4, len(entries), 3)), np.zeros((4, len(entries), 3), bool)
    for train, test in grouped_folds(groups_of(entries, "chemical systems"), 0, scored=scored):
        fitted = fit_ordering(pick(entries, train), x[:, train], names)
        for cell, (inputs, crystals) in enumerate(cells):
            cases = fitted.cases(pick(crystals, test))
            probabilities[cell, test] = fitted.probabilities(inputs[test], cases)
            possible[cell, test] = fitted.possible(probabilities[cell, test], cases)
    answers, sure = probabilities.argmax(axis=2), probabilities[0].max(axis=1)
    changed, shift = answers != answers[0], np.abs(probabilities - probabilities[0]).max(axis=2)
    strains = [
        [
            name,
            f"{changed[case].mean():.1%}",
            f"{changed[case][..., sure > 0.6].mean():.1%}",
            f"{100 * shift[case].mean():.1f}",
        ]
        for name, case in (("All lengths by +1% or −1%", [1, 2]), ("Each axis by ±1% at random", [3]))
    ]
    right, covered, bins = answers[0] == truth, possible[0, np.arange(len(truth)), truth], []
    for low, high in ((0, 0.5), (0.5, 0.65), (0.65, 0.8), (0.8, 1)):
        some = scored & (sure > low) & (sure <= high)
        bins.append([f"{low:.0%} to {high:.0%}", some.sum(), f"{sure[some].mean():.0%}", f"{right[some].mean():.0%}"])
    heavy = np.array([compound.actinide != "U" for compound in compounds])
    which_way = (probabilities[0, :, 1:].argmax(axis=1) + 1 == truth)[heavy].mean()
    confusion = [
        [name, *np.bincount(answers[0, scored & (truth == row)], minlength=3)] for row, name in enumerate(CLASSES)
    ]
    return {
        "calibration": table(["Stated probability", "Compounds", "Mean stated", "Right"], bins)
        + "\n\n"
        + table(["Label", *(f"Called {name}" for name in CLASSES)], confusion),
        "strain": table(["Change", "Another likeliest class", "Where it had over 60%", "Mean shift (points)"], strains),
        "heavy": f"Of the {heavy.sum()} held-out Np and Pu compounds, all labelled FM or AFM, "
        f"{right[heavy].mean():.0%} get their label and {np.mean(answers[0, heavy] == 0):.0%} are called PM. "
        f"The choice between FM and AFM is right for {which_way:.0%}, "
        f"and the 90% sets cover {covered[heavy].mean():.0%}.",
    }


def elk_section(entries, describe, card, repeats):
    labels, rows = moment_labels(entries), []
    endpoints = [moment_endpoint(entries, kind) for kind in ("spin", "orbital")]
    for grouping in GROUPINGS:
        folds = [(seed, *fold) for seed in range(repeats) for fold in grouped_folds(groups_of(entries, grouping), seed)]
        tested = np.concatenate([test for *_, test in folds])
        forest = [
            np.concatenate([forest_predictions(e, train, test, seed) for seed, train, test in folds]) for e in endpoints
        ]
        forest.append(np.abs(forest[0] - forest[1]))
        for column, (name, ours) in enumerate(card["scores"][grouping].items()):
            y = labels[:, column]
            mean = np.concatenate([element_means(entries, y, train, test) for _, train, test in folds])
            rivals = (np.sqrt(np.nanmean((found - y[tested]) ** 2)) for found in (forest[column], mean))
            rows.append(
                [
                    grouping.capitalize(),
                    name,
                    f"{ours['rmse']:.3f}",
                    *(f"{r:.3f}" for r in rivals),
                    f"{ours['coverage']:.0%}",
                ]
            )
    counts = ", ".join(f"{count} of {name}" for name, count in card["compounds"].items())
    header = ["Kept apart", "Moment", "RMSE, ours", "The paper's forest", "Per-element mean", "90% intervals cover"]
    ueffs = ", ".join(
        f"{np.sum([e.ueff == ueff for e in entries])} at {ueff:g} eV" for ueff in sorted({e.ueff for e in entries})
    )
    default = default_ueff_scores(entries, describe, repeats)
    return f"{card['rows']} rows ({ueffs}); compounds: {counts}.\n\n{table(header, rows)}\n\n{default}"


def default_ueff_scores(entries, describe, repeats):
    with open_executor() as executor:
        held_out = held_out_moments(entries, describe(compounds_of(entries), 1.0), "compounds", repeats, executor)
    rows = np.flatnonzero([entry.ueff == 4 and entry.soc for entry in entries])
    scores = moment_scores(pick(entries, rows), *(values[:, rows] for values in held_out))
    figures = ", ".join(f"{name} {found['rmse']:.2f} ({found['coverage']:.0%})" for name, found in scores.items())
    return (
        f"Most rows are at Ueff 0. On the {len(rows)} with the default settings of `screen`, 4 eV and "
        f"spin-orbit coupling,\nand with compounds apart, the RMSE (and coverage) is: {figures}."
    )


def measured_section(curated, describe, model):
    """Each compound is predicted by a model that has none of its Elk rows."""
    measured = [entry for entry in curated.orderings if entry.ordered_moment >= 0]
    y, inputs = np.array([entry.ordered_moment for entry in measured]), describe(compounds_of(measured), 1.0)
    elk, groups = describe(compounds_of(curated.moments), 1.0), groups_of(curated.moments, "compounds")
    models = []
    for entry in measured:
        others = np.flatnonzero(groups != entry.compound.stoichiometry)
        models.append(
            fit_moments(pick(curated.moments, others), pick(elk, others)) if len(others) < len(elk) else model.moments
        )

    def scored(name, predicted, width):
        figures = *error_sizes(predicted - y).values(), np.mean(predicted - y), np.corrcoef(predicted, y)[0, 1], width
        return [name, *(f"{figure:.2f}" for figure in figures)]

    rows = [scored("`ordered_moment`", y + left_out_errors(inputs, y), model.ordered_moment.half_width)]
    for ueff in (value for value in (0, 2, 4, 6) if value <= model.moments.ueff_range[1]):
        total = np.array(
            [fitted.predict([found], ueff, True)[0, 2] for fitted, found in zip(models, inputs, strict=True)]
        )
        width = max(np.interp(ueff, *model.measured_half_widths), model.moments.half_widths_at(ueff)[2])
        name = f"`total_moment` at Ueff = {ueff} eV" + " (default)" * (ueff == chosen_ueff(model))
        rows.append(scored(name, total, width))
    constant = error_sizes((y.sum() - y) / (len(y) - 1) - y)
    rows.append(["The mean of the other measurements", *(f"{value:.2f}" for value in constant.values()), "", "", ""])
    return f"{len(y)} compounds.\n\n" + table(["Prediction", "RMSE", "MAE", "Bias", "Correlation", "Interval, ±"], rows)


def domain_section(folder, model):
    rows = [row for row in screen(folder, model=model) if row["status"] == "ok"]
    by_rule = sum(row["drivers"].startswith("empty") for row in rows)
    return (
        f"Of the {len(rows):,} Materials Project and MAGNDATA structures, {by_rule:,} fall to the empty-shell rule, "
        f"{sum(not row['in_domain'] for row in rows):,} are outside the ordering model's domain, and "
        f"{sum(not row['moments_in_domain'] for row in rows):,} are outside the moment model's."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data" / "actinides")
    parser.add_argument("--repeats", type=int, default=5, help="of each validation; with 0, the card is left alone")
    parser.add_argument("--elk", action="store_true", help="keep the ordering model and its scores as shipped")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.exit(
            message=f"Skipped: needs the labels and structures in {options.data}, which cannot be redistributed.\n"
        )

    plain = PlainSpin(read_spin_set(options.data / "spin_moments.jsonl.gz"))
    entries, dropped = read_tables(options.data / "ordering.csv")
    curated = curate(entries + shipped_entries(), dropped)
    if options.elk:
        parts, card = vars(load_model()), json.loads(load_model().card)
    else:
        parts, scores = ordering_parts(curated.orderings, plain.describe, options.repeats, seed=0)
        card = {"ordering": scores}
    moments, card["moments"] = moment_parts(curated, plain.describe, options.repeats, seed=0)
    parts = parts | moments | {"plain_spin": plain.model, "plain_spin_half_widths": plain.half_widths}
    model = Model(**parts | {"card": json.dumps(card | {"spinfer": __version__, "own": []})})
    model.save(SHIPPED)
    if not options.repeats:
        return

    sections = {
        "elk": elk_section(curated.moments, plain.describe, card["moments"], options.repeats),
        "measured": measured_section(curated, plain.describe, model),
        "domain": domain_section(options.data / "structures", model),
    }
    if not options.elk:
        sections["ordering"] = ordering_section(curated.orderings, card["ordering"], options.repeats)
        sections["plain-spin"] = plain.section(options.repeats)
        sections |= as_used_section(curated.orderings, plain.describe)
    page = CARD.read_text(encoding="utf-8")
    for name, text in sections.items():
        print(f"\n{text}")
        before, _, after = re.split(rf"(?s)(?<=<!-- {name} -->)(.*?)(?=<!-- end -->)", page)
        page = f"{before}\n{text}\n{after}"
    write_text(CARD, page)


if __name__ == "__main__":
    main()
