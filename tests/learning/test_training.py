import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learning.crystals import poscar, rock_salt, simulated_labels, simulated_table

import spinfer
from spinfer.learning import ordering
from spinfer.learning.compound import Compound
from spinfer.learning.descriptors import as_matrix
from spinfer.learning.inputs import model_inputs
from spinfer.learning.model import load_model
from spinfer.learning.moments import hund_total
from spinfer.learning.ordered_moment import left_out_errors
from spinfer.learning.plain_spin import fit_plain_spin
from spinfer.learning.splits import conformal_bound, grouped_folds
from spinfer.learning.table import compounds_of, read_tables
from spinfer.learning.training import describer, ordering_parts


@pytest.fixture(scope="module", autouse=True)
def small_forests():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "TREES", 60)
        patch.setattr(ordering, "CALIBRATION_TREES", 15)
        yield


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return simulated_table(tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="module")
def trained(table):
    return spinfer.train(table)


@pytest.fixture(scope="module")
def orderings(table):
    return [entry for entry in read_tables(table)[0] if entry.ordering]


@pytest.mark.parametrize("distance", [3.45, 3.95, 4.45])
@pytest.mark.parametrize("ueff", [0, 4])
def test_the_rule_behind_simulated_labels_is_learned(trained, distance, ueff):
    (row,) = spinfer.screen(rock_salt("U", "Ge", distance * 2**0.5), model=trained, ueff=ueff)
    label, spin, orbital = simulated_labels(distance, ueff)
    assert row["ordering"] == label
    assert [row["spin_moment"], row["orbital_moment"]] == pytest.approx([spin, orbital], abs=0.3)


def test_the_card_holds_held_out_scores(trained):
    card = json.loads(trained.card)
    assert card["own"] == ["ordering", "moments"]
    assert card["ordering"]["scores"]["chemical systems"]["accuracy"] > 0.7
    assert 0.8 < card["moments"]["scores"]["compounds"]["spin"]["coverage"] <= 1


def test_shuffled_labels_score_no_better_than_chance(orderings):
    labels = np.random.default_rng(0).permutation([entry.ordering for entry in orderings])
    shuffled = [replace(entry, ordering=label) for entry, label in zip(orderings, labels, strict=True)]
    scores = ordering_parts(shuffled, describer(load_model().plain_spin), 1, 0)[1]["scores"]["chemical systems"]
    assert scores["accuracy"] < 0.5
    assert scores["coverage"] > 0.8
    assert scores["confidence"] < 0.6


def test_an_actinide_without_paramagnets_is_not_learned_to_order(orderings):

    dense = [rock_salt("Np", partner, 4.8) for partner in ("Al", "Si", "P", "S", "Ga", "Ge", "As", "Se")]
    biased = orderings + [replace(orderings[0], compound=Compound(crystal), ordering="FM") for crystal in dense]
    parts, _ = ordering_parts(biased, describer(load_model().plain_spin), 0, 0)
    (row,) = spinfer.screen(rock_salt("Np", "Sb", 4.8), model=replace(load_model(), **parts))
    assert row["ordering"] == "PM"


def test_drivers_add_up_to_the_change_in_probability(trained, orderings):
    model, compounds = trained.ordering, compounds_of(orderings)
    x, cases = as_matrix(model_inputs(compounds, trained.plain_spin), model.names.tolist()), model.cases(compounds)
    for kind in range(3):
        moved = model.explain(x, cases, np.full(len(x), kind)).sum(axis=1)
        assert np.ptp(model.probabilities(x, cases)[:, kind] - moved) < 1e-5


def test_the_command_writes_a_model_that_screen_uses(table, tmp_path, run_cli):
    only_orderings = table.with_name("orderings.csv")
    only_orderings.write_text("\n".join(",".join(line.split(",")[:2]) for line in table.read_text().splitlines()))
    outcome = run_cli("train", only_orderings, "-o", tmp_path / "mine.npz", "--repeats", 0)
    assert outcome.status == 0
    assert "Moments: as shipped" in outcome.out
    assert "Left out orderings.csv, row 3: the row has no label" in outcome.err
    (tmp_path / "POSCAR").write_text(poscar(rock_salt("U", "As", 4.8)))
    assert "Ordering              PM" in run_cli("screen", tmp_path / "POSCAR", "--model", tmp_path / "mine.npz").out


def test_too_few_compounds_are_refused_and_the_old_model_kept(tmp_path, run_cli):
    (tmp_path / "mine.npz").write_text("old")
    outcome = run_cli("train", simulated_table(tmp_path, compounds=9), "-o", tmp_path / "mine.npz")
    assert outcome.status == 2
    assert "at least 5 compounds of each class" in outcome.err
    assert (tmp_path / "mine.npz").read_text() == "old"


def test_the_default_ueff_is_one_that_enough_compounds_reach(table):
    header, *lines = table.read_text().splitlines()
    sparse = table.with_name("sparse.csv")
    sparse.write_text("\n".join([header.replace("ordering", "remark"), *lines[::2], *lines[1:6:2]]))
    model, crystal = spinfer.train(sparse, repeats=0), rock_salt("U", "Ge", 5.6)
    (default,), (chosen,) = (spinfer.screen(crystal, model=model, ueff=ueff) for ueff in (None, 4))
    assert (default["ueff_eV"], default["moments_in_domain"], chosen["moments_in_domain"]) == (0, True, False)


def test_the_plain_spin_model_learns_a_smooth_rule(orderings):
    described, spins = [entry.compound.description() for entry in orderings], np.array([e.spin for e in orderings])
    predicted = fit_plain_spin(described[10:], spins[10:]).predict(described[:10])
    assert np.abs(predicted - spins[:10]).mean() < 0.3 * spins.std()


@given(st.lists(st.integers(0, 20), min_size=2, max_size=80), st.integers(0, 100))
def test_folds_keep_groups_apart_and_test_each_row_once(groups, seed):
    groups = np.array(groups)
    folds = list(grouped_folds(groups, seed))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_conformal_bounds_cover_their_level():
    scores = np.random.default_rng(0).exponential(size=(3000, 20))
    assert np.mean([row[0] <= conformal_bound(row[1:], 0.9) for row in scores]) == pytest.approx(0.9, abs=0.015)


def test_left_out_errors_are_those_of_lines_through_the_other_compounds():
    spins, moments = np.random.default_rng(0).uniform(0, 3, (2, 12))
    errors = left_out_errors([{"dft.plain_spin_with_uranium": spin} for spin in spins], moments)
    lines = [np.polyfit(np.delete(spins, row), np.delete(moments, row), 1) for row in range(12)]
    assert errors == pytest.approx(list(map(np.polyval, lines, spins, strict=True)) - moments)


def test_hunds_third_rule():
    assert hund_total(np.array([2, 6]), np.array([3, 3]), np.array([3, 8])).tolist() == [1, 9]
