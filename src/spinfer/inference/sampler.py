"""Samples a posterior with independent replicates, until they agree or the budget is spent."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from spinfer.inference.climb import Peaks, climb
from spinfer.inference.diagnostics import bridge_evidence, mixing
from spinfer.inference.mixture import Mixture
from spinfer.inference.modes import label_modes
from spinfer.inference.replicate import Replicate, around_peaks
from spinfer.inference.search import find_peaks, heaviest, landmarks_among, with_copies
from spinfer.inference.target import Posterior, Progress, Target
from spinfer.inference.valleys import entangled

REPLICATES = 4
EFFECTIVE_SAMPLES = 1500
MAX_R_HAT = 1.01
MAX_EVIDENCE_SPREAD = 0.25  # the standard deviation of the replicates' log evidence
_STORED_PER_REPLICATE = 4000


@dataclass(frozen=True, eq=False)
class Draws:
    """What sampling gives. A replicate's draws are its walkers' chains, one after another."""

    values: np.ndarray  # (replicates, draws, parameters)
    log_likelihood: np.ndarray  # (replicates, draws)
    mode: np.ndarray  # (replicates, draws), numbered from the heaviest
    effective_size: np.ndarray  # per parameter
    r_hat: np.ndarray
    log_evidence: float
    log_evidence_error: float
    evaluations: int
    failures: tuple[str, ...]  # why the run did not converge; empty if it did
    rejected: np.ndarray  # (peaks, parameters + 1): local optima that hold no weight, and the log odds against each
    entangled: tuple[int, ...] = ()  # parameters of which the data fix only combinations
    notes: tuple[str, ...] = ()  # sentences for the report's diagnostics
    extras: dict[str, Any] = field(default_factory=dict)  # further entries for the summary


class _Epoch(NamedTuple):
    points: np.ndarray  # (replicates, walkers, steps, dimensions)
    log_density: np.ndarray
    evidence: np.ndarray  # (replicates, 2): value and error
    acceptance: np.ndarray


def default_budget(target: Target) -> int:
    """Evaluations: about ten minutes' worth, but never too few to converge."""
    return int(np.clip(600 / target.seconds, 100_000, 3_000_000))


def sample(
    target: Target,
    executor: Executor,
    seed: int,
    *,
    budget: int | None = None,
    progress: Progress | None = None,
    starts: np.ndarray | None = None,
    landmarks: Peaks | None = None,
) -> Draws:
    """The posterior of `target`. `starts`, as rows of values near every peak, takes the place of the search.

    `landmarks` are further places that the proposals should reach, by default from along the search's climbs.
    """
    posterior = Posterior(target, executor, progress)
    budget = budget or default_budget(target)
    search_rng, *rngs = np.random.default_rng(seed).spawn(REPLICATES + 1)
    posterior.announce("Searching for modes", 0.05)
    if starts is None:
        peaks, settled = find_peaks(posterior, search_rng, budget // 2)
    else:
        peaks, settled = heaviest(climb(posterior, target.likelihood, posterior.coordinates(starts))), True
    peaks = with_copies(posterior, peaks)

    posterior.announce("Sampling", 0.3)
    if landmarks is None:
        trail = np.vstack([peaks.points, *posterior.trail])
        landmarks = landmarks_among(posterior, trail[:: 1 + len(trail) // 1500])
    replicates = _start(posterior, peaks + landmarks, rngs)
    epochs = [_run_epoch(posterior, replicates, steps=8, local_every=2)]
    while True:
        last = epochs[-1]
        if len(epochs) >= 4:  # slow progress may mean that one replicate has met a peak that the others lack
            walkers = np.vstack([one.points[np.argsort(one.excess)[-2:]] for one in replicates])
            peaks = heaviest(peaks + climb(posterior, target.likelihood, walkers, steps=15))
        guide = around_peaks(peaks + landmarks, posterior)
        for replicate, visited, acceptance in zip(replicates, last.points, last.acceptance, strict=True):
            replicate.learn(visited.swapaxes(0, 1), acceptance)
            replicate.aim(guide)
        steps = min(200, last.points.shape[2] * 3 // 2)
        epochs.append(_run_epoch(posterior, replicates, steps, local_every=4 if last.acceptance.min() > 0.35 else 1))
        points, log_density = _after_warm_up(epochs)
        effective_size, r_hat = mixing(points)
        failures = _failures(effective_size, r_hat, epochs[-1].evidence)
        posterior.announce("Sampling", 0.3 + 0.7 * min(1, effective_size.min() / EFFECTIVE_SAMPLES))
        if not failures or posterior.evaluations >= budget:
            break
    if not settled:
        failures.append("the search was still finding better solutions")

    shape = (REPLICATES, -1)
    flat, heights = points.reshape(-1, posterior.dimensions), log_density.ravel()
    pooled = Mixture.join(*((1.0, one.learned) for one in replicates))
    thinned = flat[:: 1 + len(flat) // 4000]
    pooled = pooled.refit(thinned, np.full(len(thinned), 0.5), rounds=1)
    mode = label_modes(posterior, pooled, flat, heights)
    evidence, errors = epochs[-1].evidence.T
    return Draws(
        values=posterior.values(flat).reshape(*shape, posterior.dimensions),
        log_likelihood=(heights - posterior.log_prior(flat)).reshape(shape),
        mode=mode.reshape(shape),
        effective_size=effective_size,
        r_hat=r_hat,
        log_evidence=float(evidence.mean()),
        log_evidence_error=float(np.sqrt(max(evidence.var(ddof=1), np.mean(errors**2)) / REPLICATES)),
        evaluations=posterior.evaluations,
        failures=tuple(failures),
        rejected=rejected_peaks(posterior, peaks, thinned, float(evidence.mean())),
        entangled=entangled(posterior, flat[:: 1 + len(flat) // 16]),
    )


def _start(posterior: Posterior, peaks: Peaks, rngs: list[np.random.Generator]) -> list[Replicate]:
    walkers = 64 if posterior.dimensions <= 6 else 128
    start = around_peaks(peaks, posterior)
    replicates = [Replicate(posterior, start, rng) for rng in rngs]
    # The top peak is among the draws, so that at least one has a prediction.
    draws = np.array([np.vstack([one.proposal.draw(one.rng, 6 * walkers - 1), peaks.points[:1]]) for one in replicates])
    for replicate, points, log_density in zip(replicates, draws, posterior.log_density(draws), strict=True):
        replicate.place_walkers(points, log_density, walkers)
    return replicates


def _run_epoch(posterior: Posterior, replicates: list[Replicate], steps: int, local_every: int) -> _Epoch:
    """The replicates move in step only so that their evaluations share batches."""
    walkers, dimensions = replicates[0].points.shape
    draws = np.array([one.proposal.draw(one.rng, steps * walkers) for one in replicates])
    heights = posterior.log_density(draws)
    offered = heights - [one.proposal.log_density(points) for one, points in zip(replicates, draws, strict=True)]
    points = np.empty((len(replicates), walkers, steps, dimensions))
    log_density, excess = np.empty((2, *points.shape[:3]))
    acceptance = np.zeros(len(replicates))
    for replicate in replicates:
        replicate.begin_epoch()
    for step in range(steps):
        if step % local_every == 0:
            trials = np.array([replicate.propose_steps() for replicate in replicates])
            for replicate, trial, height in zip(replicates, trials, posterior.log_density(trials), strict=True):
                replicate.step(trial, height)
        turn = slice(step * walkers, (step + 1) * walkers)
        for index, one in enumerate(replicates):
            acceptance[index] += one.jump(draws[index, turn], heights[index, turn], offered[index, turn]) / steps
            points[index, :, step], log_density[index, :, step] = one.points, one.log_density
            excess[index, :, step] = one.excess
    return _Epoch(points, log_density, np.array(list(map(bridge_evidence, excess, offered, strict=True))), acceptance)


def _after_warm_up(epochs: list[_Epoch]) -> tuple[np.ndarray, np.ndarray]:
    """The last two thirds of every chain, thinned to what is stored."""
    points = np.concatenate([epoch.points for epoch in epochs], axis=2)
    log_density = np.concatenate([epoch.log_density for epoch in epochs], axis=2)
    walkers, steps = log_density.shape[1:]
    first = max(steps // 3, epochs[0].points.shape[2])
    kept = np.linspace(first, steps - 1, min(steps - first, _STORED_PER_REPLICATE // walkers)).round().astype(int)
    return points[:, :, kept], log_density[:, :, kept]


def _failures(effective_size: np.ndarray, r_hat: np.ndarray, evidence: np.ndarray) -> list[str]:
    checks = [
        (effective_size.min() >= EFFECTIVE_SAMPLES, f"there are only {effective_size.min():.0f} effective samples"),
        (r_hat.max() <= MAX_R_HAT, f"independent replicates disagree (R-hat {r_hat.max():.2f})"),
        (evidence[:, 0].std(ddof=1) <= MAX_EVIDENCE_SPREAD, "independent replicates disagree on the evidence"),
    ]
    return [reason for passed, reason in checks if not passed]


def rejected_peaks(posterior: Posterior, peaks: Peaks, points: np.ndarray, log_evidence: float) -> np.ndarray:
    """The best few peaks that no sample came near."""
    against = log_evidence - peaks.log_mass
    chosen: list[int] = []
    for index in np.flatnonzero((peaks.distances(points).min(axis=1) > 25) & (against > 5)):
        if len(chosen) < 5 and (peaks[np.array(chosen, dtype=int)].distances(peaks.points[[index]]) > 25).all():
            chosen.append(int(index))
    return np.column_stack([posterior.values(peaks.points[chosen]), against[chosen]])
