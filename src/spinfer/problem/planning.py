"""How a fit will be run, and the time and memory that it will need. All of it comes from sizes, none from a clock."""

import math
from dataclasses import astuple, dataclass, replace

from spinfer.errors import InputError, did_you_mean
from spinfer.inference.target import Target
from spinfer.parallel import available_cores, installed_memory, is_on_cluster
from spinfer.problem.forward import points_of
from spinfer.problem.problem import Problem
from spinfer.solvers.interface import Cost
from spinfer.solvers.isotropic import ClusterSolver

LONG = 30.0  # seconds of CPU time, from which a run is announced and keeps a checkpoint
_CHOICES = ("auto", "on", "off")
_COSTLY = 5e-4  # seconds for each evaluation
_AFFORDABLE = 600.0  # seconds of exact evaluations, spent for certainty alone
_BASE_MEMORY = 3e8


@dataclass(frozen=True)
class Plan:
    cost: Cost
    free: int  # parameters
    ratios: int | None  # where one spectrum serves all couplings in the same ratios: how many of those are free
    choice: str
    budget: int | None
    search_share: float = 1.0  # of an evaluation's cost, where the search can make do with rough ones
    searches: bool = True  # otherwise an earlier fit has found the modes

    @classmethod
    def of(cls, problem: Problem, surrogate: str = "auto", budget: int | None = None) -> Plan:
        if surrogate not in _CHOICES:
            raise InputError(f"--surrogate is {surrogate!r}. {did_you_mean(str(surrogate), _CHOICES)}")
        cost = problem.solver.cost(points_of(problem.curves)) if problem.curves else Cost()
        cost = Cost(*map(float, astuple(cost)))  # NumPy's numbers would give truth values that are no integers
        free = len(problem.parameters.free)
        ratios = min(free, max(0, len(problem.model.exchange) - 1))
        return cls(cost, free, ratios if isinstance(problem.solver, ClusterSolver) else None, surrogate, budget)

    def prepared(self, target: Target) -> Plan:
        """With a prepared evaluator's cost, which is closer than what the solver states beforehand."""
        cost = replace(self.cost, seconds=float(target.seconds))
        return replace(self, cost=cost, search_share=float(target.rough_share))

    @property
    def is_costly(self) -> bool:
        """Whether an evaluation is worth saving, or sending to another machine."""
        return self.choice == "on" or self.cost.seconds >= _COSTLY

    @property
    def surrogate(self) -> bool:
        # With a single spectrum, nothing is left to save.
        return self.choice == "on" or (self.choice == "auto" and self.is_costly and self.ratios != 0)

    @property
    def exact_search(self) -> bool:
        """Whether the surrogate takes over only once the modes are found. In many dimensions, that is safer."""
        few = self.ratios is not None and self.ratios <= 3
        affordable = self._searching * self.search_share * self.cost.seconds <= _AFFORDABLE
        return self.surrogate and self.searches and not few and affordable

    @property
    def can_fall_back(self) -> bool:
        return self.choice == "auto" and self._sampling * self.cost.seconds <= 3 * _AFFORDABLE

    @property
    def evaluations(self) -> int:
        """Exact ones, in a typical run."""
        lessons = 30 + 25 * (self.free if self.ratios is None else self.ratios) ** 2
        lessons //= 1 if self.searches else 3
        count = self._searching * self.exact_search + lessons if self.surrogate else self._searching + self._sampling
        return min(count, self.budget or count)

    @property
    def _searching(self) -> int:
        return 500 * self.free**2 * self.searches

    @property
    def _sampling(self) -> int:
        return 8000 * self.free

    @property
    def seconds(self) -> float:
        """Of CPU time."""
        searched = min(self.evaluations, self._searching) * (self.exact_search or not self.surrogate)
        evaluations = self.evaluations - searched * (1 - self.search_share)
        return self.cost.setup_seconds + evaluations * self.cost.seconds + 10 * self.surrogate

    @property
    def is_long(self) -> bool:
        return self.seconds >= LONG

    @property
    def sets_up_slowly(self) -> bool:
        return self.cost.setup_seconds >= LONG / 3

    def workers(self, asked: int | None) -> int:
        """By default, as many as the cores and the memory allow."""
        room = (0.8 * installed_memory() - _BASE_MEMORY) / max(self.cost.memory_bytes, 1)
        return asked or max(1, int(min(available_cores(), room)))

    def describe(self, asked: int | None) -> str:
        workers = self.workers(asked)
        route = "with a surrogate" if self.surrogate else "by direct sampling"
        each = f" of {_duration(self.cost.seconds)}" if self.cost.seconds else ""
        text = f"Estimate: roughly {_two_digits(self.evaluations):,} evaluations{each} {route}"
        text += ", most of them on a quicker, coarse grid" * (self.search_share < 1 and self.exact_search)
        if self.cost.setup_seconds >= 1:
            text += f", after {_duration(self.cost.setup_seconds)} of set-up"
        text += f"; {_duration(self.seconds)} of CPU time"
        if is_on_cluster():
            return f"{text}, and {_gigabytes(self.cost.memory_bytes)} for each thread of a worker."
        shared = self.seconds - self.cost.setup_seconds - 10 * self.surrogate
        wait = self.seconds - shared + shared / min(workers, 8 if self.surrogate and not self.exact_search else 64)
        cores = f", or {_duration(wait)} on {workers} cores" if wait < 0.9 * self.seconds else ""
        return f"{text}{cores}, and {_gigabytes(workers * self.cost.memory_bytes)} of memory."


def _two_digits(number: float) -> int:
    return round(number, 1 - math.floor(math.log10(max(number, 1))))  # type: ignore[return-value]


def _duration(seconds: float) -> str:
    units = ((172_800, 86_400, "days"), (5400, 3600, "h"), (90, 60, "min"), (0.5, 1, "s"), (0, 1e-3, "ms"))
    size, name = next((size, name) for least, size, name in units if seconds >= least)
    return f"{float(f'{seconds / size:.2g}'):g} {name}"


def _gigabytes(solver_bytes: float) -> str:
    return f"{(_BASE_MEMORY + solver_bytes) / 1e9:.1f} GB"
