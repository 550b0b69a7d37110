"""The posterior of a costly model from few exact evaluations, checked and corrected against further ones.

Each evaluation goes where the stand-in's error could hide a solution or bend the posterior. The run has converged
when no such place is left, and exact evaluations that the stand-in has never seen agree with it across the posterior.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from spinfer.errors import InputError
from spinfer.inference.climb import Peaks, climb
from spinfer.inference.emulator import RULED_OUT, Emulator
from spinfer.inference.replicate import around_peaks
from spinfer.inference.sampler import Draws, default_budget, rejected_peaks, sample
from spinfer.inference.search import find_peaks, heaviest, images_of, landmarks_among, with_copies
from spinfer.inference.solver_error import resampled, with_solver_error
from spinfer.inference.split import Solved, Split, solve_all
from spinfer.inference.target import Posterior, Progress, Target, log_likelihood

MOST_LESSONS = 1500  # beyond this, the stand-in is no longer cheap
MAX_DISCREPANCY = 0.15  # the rms of exact minus predicted log likelihood; it shifts no mean by more than 0.15 sd
MIN_EFFICIENCY = 0.7  # of the correction; it shows a bias that a solver's own error would hide in the rms
_CALM_ROUNDS = 3
_STRAGGLERS = 0.01  # of the points that a round tries
_CHEAP_BUDGET = 1_000_000


@dataclass(frozen=True)
class Check:
    """Exact minus predicted log likelihood, at posterior samples that the stand-in had not seen."""

    solved: list[Solved]
    rms: float  # about the mean, which only moves the evidence
    largest: float
    limit: float  # on the rms
    log_likelihood: np.ndarray  # of every draw, once the stand-in has learned these samples too
    log_weights: np.ndarray  # what that changes

    @property
    def weights(self) -> np.ndarray:
        return np.exp(self.log_weights - self.log_weights.max()) + 1e-300

    @property
    def efficiency(self) -> float:
        return float(self.weights.mean() ** 2 / np.mean(self.weights**2))

    @property
    def passed(self) -> bool:
        return self.rms <= self.limit and self.efficiency >= MIN_EFFICIENCY


class SurrogateRun:
    """Exact evaluations go to `executor`, and about `budget` at most are made. The stand-in runs on `threads`.

    `leftovers` gives the evaluations of an earlier run that this one would not make itself.
    """

    def __init__(
        self,
        target: Target,
        split: Split,
        executor: Executor,
        threads: Executor,
        seed: int,
        *,
        budget: int | None = None,
        progress: Progress | None = None,
        leftovers: Callable[[], Sequence[tuple]] = tuple,
    ) -> None:
        self.exact = Posterior(target, executor, progress)
        self.split, self.executor, self.threads = split, executor, threads
        self.budget, self.progress, self.leftovers = budget or default_budget(target), progress, leftovers
        self.rng, self.emulator = np.random.default_rng([seed, 1]), Emulator(self.exact, split)
        self.stage = "Searching for modes", 0.05
        self.peaks: Peaks
        self.exact_peaks: Peaks | None = None
        self.settled = self.trusted = False  # whether the search has ended, and whether the stand-in is good enough
        self._visited = np.empty((0, self.exact.dimensions))  # places that once looked good

    def sample(self, exact_search: bool, starts: np.ndarray | None = None) -> Draws:
        """`exact_search` looks for the modes with the exact model. Otherwise `lay_out` must have been called.

        `starts`, as rows of values from around every mode, takes the place of the search.
        """
        if starts is not None:
            self.settle_at(self.exact.coordinates(starts))
        elif exact_search:
            self.search_exactly()
        else:
            self.search(_CALM_ROUNDS)
        self.stage = "Refining the surrogate", 0.4
        self.refine(1)
        if starts is None and not exact_search and self.settled:
            self.search(1, self.peaks)  # the best fit is better known now, and so is what could rival it
        self.stage = "Sampling and checking", 0.7
        while True:
            draws, cheap = self.refine(max(self.budget, _CHEAP_BUDGET))
            check = self._check(cheap, draws)
            if check.passed or self.spent:
                break
        rejected = self._rejected(draws)
        failures = [] if self.settled else ["the search had not ruled out other solutions"]
        if not check.passed:
            failures.append(f"the surrogate fails its check against the exact solver (off by {check.rms:.2g} in log L)")
        elif not self.trusted:
            failures.append("the surrogate is still uncertain around the posterior")
        self.trusted &= check.passed
        draws = replace(draws, failures=(*failures, *draws.failures), rejected=rejected)
        draws = self._corrected(draws, check)
        return with_solver_error(draws, self.cheap(), check.solved, self.rng)

    def cheap(self) -> Posterior:
        return Posterior(self.emulator.target, self.threads)

    @property
    def spent(self) -> bool:
        return self.exact.evaluations >= self.budget or len(self.emulator.known) >= MOST_LESSONS

    @property
    def batch(self) -> int:
        """Enough evaluations at a time to outweigh the work of choosing them."""
        wanted = max(8, len(self.emulator.known) // 8, min(64, int(0.3 / self.exact.target.seconds)))
        return max(1, min(wanted, self.budget - self.exact.evaluations))

    def solve(self, points: np.ndarray) -> list[Solved]:
        solved = []
        for one in solve_all(self.split, self.exact.values(points), self.executor, self.exact.target.seconds):
            solved.append(one)
            self.exact.evaluations += 1
            if self.progress:
                self.progress(self.stage[0], self.exact.evaluations, self.stage[1])
        return solved

    def learn(self, points: np.ndarray) -> None:
        solved, inherited = self.solve(points), list(map(Solved._make, self.leftovers()))
        self.exact.evaluations += len(inherited)
        self.emulator.learn(solved + inherited)

    def settle_at(self, points: np.ndarray) -> None:
        self.emulator.fence_in(points)
        cheap = self.cheap()
        self.peaks = heaviest(climb(cheap, cheap.target.likelihood, points))
        self._visited, self.settled = points, True

    def search_exactly(self) -> None:
        self.exact.announce(*self.stage)
        peaks, self.settled = find_peaks(self.exact, self.rng, self.budget // 2)
        self.exact_peaks = peaks = with_copies(self.exact, peaks)
        self.peaks = peaks[peaks.log_mass > peaks.log_mass.max() - 2 * RULED_OUT]
        self._visited = self.peaks.points
        self.learn(np.vstack([self.peaks.points, self._around(self.peaks, 16 * self.split.dimensions + 16)]))

    def search(self, rounds: int, peaks: Peaks | None = None) -> None:
        """Climb on the stand-in, and evaluate where the climbs end or pass, until `rounds` in a row find no news.

        Among hundreds of random places a few are always in doubt. News is more than those, or doubt about a peak.
        """
        calm = 0
        while calm < rounds:
            peaks, passed = self._climb(self.cheap(), peaks, thorough=calm == rounds - 1)
            wanted, news = self._in_doubt(peaks, passed)
            calm = 0 if news else calm + 1
            if self.spent and news:
                break
            if len(wanted) and not self.spent:
                self.learn(wanted)
        assert peaks is not None
        self.peaks, self.settled = peaks, calm == rounds

    def refine(self, budget: int) -> tuple[Draws, Posterior]:
        """Sample the stand-in, and teach it the posterior and its surroundings, until that changes little."""
        while True:
            before = self.cheap()
            self.peaks = heaviest(climb(before, before.target.likelihood, self.peaks.points, steps=15))
            starts, seed = before.values(self.peaks.points), int(self.rng.integers(2**32))
            marks = landmarks_among(
                before, np.vstack([self._visited, self.peaks.points, self.emulator.best_points(100)])
            )
            draws = sample(before.target, self.threads, seed, budget=budget, starts=starts, landmarks=marks)
            points = before.coordinates(draws.values.reshape(-1, before.dimensions)).clip(before.low, before.high)
            self._visited = np.vstack([marks.points, points[:: 1 + len(points) // 100]])
            cramped = self.emulator.make_room(points)
            lessons, news = len(self.emulator.known), True
            while news:
                wanted, news = self._in_doubt(self.peaks, self._halo(points, draws))
                if self.spent or not len(wanted):
                    break
                self.learn(wanted)
            self.trusted = not news
            if cramped:
                continue
            if lessons == len(self.emulator.known) or not self._has_changed(before, points, draws):
                return draws, before

    def _rejected(self, draws: Draws) -> np.ndarray:
        """Where the stand-in was only good enough to rule a peak out, the odds against it come from the solver."""
        if self.exact_peaks:
            points = self.exact.coordinates(draws.values[:, ::8].reshape(-1, self.exact.dimensions))
            return rejected_peaks(self.exact, self.exact_peaks, points, draws.log_evidence)
        if not len(points := self.exact.coordinates(draws.rejected[:, :-1])):
            return draws.rejected
        outputs = np.array([one.outputs for one in self.solve(points)]), self.cheap().predict(points)
        with np.errstate(invalid="ignore"):
            gain = np.subtract(*(log_likelihood(self.exact.target.likelihood, one) for one in outputs))
        self.settled &= bool(not (draws.rejected[:, -1] - gain < 3).any())
        # A peak that the solver does not confirm may be none.
        confirmed = abs(gain) < 0.5 * draws.rejected[:, -1]
        return np.column_stack([draws.rejected[:, :-1], draws.rejected[:, -1] - gain])[confirmed]

    def _corrected(self, draws: Draws, check: Check) -> Draws:
        draws = resampled(replace(draws, log_likelihood=check.log_likelihood), check.weights)
        verdict = "passed" if check.passed else "FAILED"
        count = f"{self.exact.evaluations:,} exact evaluations in all"
        if self.exact_peaks and self.exact.target.rough:
            count = f"{len(self.emulator.known):,} exact evaluations, after a search on a coarse grid"
        note = (
            f"Sampled on a surrogate, from {count}. Its check {verdict}: "
            f"at {len(check.solved)} posterior samples that it had not seen, its log likelihood was off by "
            f"{check.rms:.2g} (rms; the limit is {check.limit:.2g}). The samples were then reweighted with those too."
        )
        entry: dict[str, float] = {"used": True, "check_points": len(check.solved)}
        entry |= {"check_rms": check.rms, "check_largest": check.largest, "check_limit": check.limit}
        entry |= {"passed": check.passed, "correction_efficiency": check.efficiency}
        return replace(
            draws,
            evaluations=self.exact.evaluations,
            log_evidence=draws.log_evidence + float(check.log_weights.max() + np.log(check.weights.mean())),
            log_evidence_error=float(np.hypot(draws.log_evidence_error, check.rms / len(check.solved) ** 0.5)),
            notes=(*draws.notes, note),
            extras=draws.extras | {"surrogate": entry},
        )

    def lay_out(self, starts: np.ndarray | None = None) -> None:
        """The first evaluations, as far from one another as `starts` get, or else draws from the prior."""
        for _ in range(5):
            points = self.exact.draw(self.rng, 2000) if starts is None else self.exact.coordinates(starts)
            sites = self.split.sites(self.exact.values(points))
            chosen: list[int] = []
            room = np.full(len(points), np.inf)
            while len(chosen) < min(self.budget, 12 * self.split.dimensions + 4) and room.max() > 1e-16:
                # Every other one is any draw, or the first design would lie on the prior's edges alone.
                chosen.append(int(room.argmax() if len(chosen) % 2 else (room > np.median(room) / 2).argmax()))
                room = np.minimum(room, ((sites - sites[chosen[-1]]) ** 2).sum(axis=1))
            self.learn(points[chosen])
            if self.emulator.ready:
                return
        raise InputError("The model has no finite value at these points in any draw from the priors. Narrow them.")

    def _climb(self, cheap: Posterior, peaks: Peaks | None, thorough: bool) -> tuple[Peaks, np.ndarray]:
        """The stand-in's peaks, and points on the way to them: in the prior, and on the floors of its valleys."""
        likelihood, guide = cheap.target.likelihood, cheap.target.guide or cheap.target.likelihood
        scattered = cheap.draw(self.rng, (48 if thorough else 12) * cheap.dimensions)
        floors = climb(cheap, guide, np.vstack([scattered, self.emulator.best_points(4)]), steps=3)
        tops = climb(cheap, guide, floors.points[np.argsort(-floors.log_density)[: len(floors) // 2]], 12).distinct()
        starts = [tops.points[:8], self.emulator.best_points(1), *([peaks.points[:12]] if peaks else [])]
        found = heaviest(climb(cheap, likelihood, np.vstack(starts), steps=16))
        if thorough:
            found = heaviest(found + find_peaks(cheap, self.rng, cheap.evaluations + 15_000)[0])
        self._visited = np.vstack([self._visited[-1000:], found.points, tops.points])
        images = images_of(cheap, found.points[:2])
        return found, np.vstack([images, tops.points, floors.points, scattered, self._around(found, 100)])

    def _around(self, peaks: Peaks, count: int) -> np.ndarray:
        return around_peaks(peaks, self.exact).draw(self.rng, count).clip(self.exact.low, self.exact.high)

    def _halo(self, points: np.ndarray, draws: Draws) -> np.ndarray:
        """Samples, and steps beyond them, where a wrong stand-in may have cut the posterior short."""
        parts = [self._around(self.peaks, 100), self._visited]
        for mode in range(draws.mode.max() + 1):
            members = points[draws.mode.ravel() == mode]
            here, first, second = self.rng.choice(members, (3, max(60, 400 * len(members) // len(points))))
            parts.append(here + (first - second) * self.rng.choice([0, 0.3, 1], (len(here), 1)))
        return np.vstack(parts).clip(self.exact.low, self.exact.high)

    def _in_doubt(self, peaks: Peaks, others: np.ndarray) -> tuple[np.ndarray, bool]:
        """The next points to evaluate, of which peaks take up to half; and whether they are more than stragglers."""
        points = np.vstack([peaks.points, others])
        doubts = self.emulator.doubts(points)
        doubts[np.flatnonzero(doubts[: len(peaks)])[: -(-self.batch // 2)]] = np.inf
        ranked = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts)]
        wanted = self.emulator.spread_out(points[ranked], self.batch) if len(ranked) else points[:0]
        top = peaks.log_density.argmax()
        listed = (wanted == points[top]).all(axis=1).any()
        if not listed and self.emulator.is_promise(points[top], peaks.log_density[top]):
            return np.vstack([points[top], wanted[: self.batch - 1]]), True
        return wanted, bool(len(wanted)) and bool(np.isinf(doubts).any() or len(ranked) > _STRAGGLERS * len(points))

    def _has_changed(self, before: Posterior, points: np.ndarray, draws: Draws) -> bool:
        """Whether the latest lessons bend the posterior that `points` sample, or add to it."""
        inside = points[:: 1 + len(points) // 400]
        probes = np.vstack([inside, self._halo(points, draws)])
        old, new = (np.maximum(one.log_density(probes), -1e100) for one in (before, self.cheap()))
        risen = (new > old + 1) & (new > np.quantile(old[: len(inside)], 0.01))
        return bool(np.std((new - old)[: len(inside)]) > 0.7 * MAX_DISCREPANCY or risen.any())

    def _check(self, cheap: Posterior, draws: Draws) -> Check:
        """Light modes get more than their share of the samples, which the stand-in then learns."""
        points, mode = cheap.coordinates(draws.values.reshape(-1, cheap.dimensions)), draws.mode.ravel()
        count = int(np.clip(0.5 / self.exact.target.seconds, 24, 200))
        by_mode = np.argsort(mode + self.rng.random(len(mode)))
        shares = np.cumsum(np.bincount(mode)[mode[by_mode]] ** -0.5)
        chosen = points[by_mode[np.searchsorted(shares, (np.arange(count) + 0.5) * shares[-1] / count)]]
        chosen = np.unique(chosen, axis=0)
        solved, predicted, likelihood = self.solve(chosen), cheap.predict(chosen), cheap.target.likelihood
        expected = log_likelihood(likelihood, predicted)
        missed = (log_likelihood(likelihood, np.array([one.outputs for one in solved])) - expected).clip(-1e3, 1e3)
        # A solver with an error of its own scatters about even a perfect stand-in.
        errors = [self.rng.standard_normal((8, len(one.error_shapes))) @ one.error_shapes for one in solved]
        scatter = np.std(
            [log_likelihood(likelihood, predicted + error) - expected for error in np.swapaxes(errors, 0, 1)]
        )
        limit = float(np.hypot(MAX_DISCREPANCY, 1.5 * np.nan_to_num(scatter)))
        self.emulator.learn(solved)
        points = points.clip(cheap.low, cheap.high)
        improved = (self.cheap().log_density(points) - cheap.log_prior(points)).reshape(draws.mode.shape)
        change = (improved - draws.log_likelihood).clip(-1e3, 1e3)
        rms, largest = np.std(missed, ddof=min(1, len(missed) - 1)), abs(missed - missed.mean()).max()
        return Check(solved, float(rms), float(largest), limit, improved, change)
