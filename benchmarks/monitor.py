"""How often the monitor warns, by seeded simulation. Each run trains on a sample of its own."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

import separatrix
from separatrix import evidence

PRIOR, OUTBREAK, SHIFT, ROWS = 0.02, 0.1, 0.5, 3_000
type Noise = Callable[[np.random.Generator, tuple[int, int]], Any]


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    return rng.normal(size=shape)


def correlated(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    signs = (-1) ** np.arange(shape[1])
    return (rng.normal(size=shape) + rng.normal(size=(shape[0], 1)) * signs) / 2**0.5


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    return (rng.lognormal(size=shape) - np.e**0.5) / (np.e**2 - np.e) ** 0.5


def heavy_tailed(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    return rng.standard_t(3, shape) / 3**0.5


@dataclass(frozen=True)
class Population:
    """Features with a within-class SD of 1, of which `informative` are higher in the sick."""

    healthy: int = 500
    sick: int = 500
    features: int = 10
    informative: int = 10
    apart: float = 0.7
    noise: Noise = normal
    options: dict[str, Any] = field(default_factory=dict)

    def rows(self, rng: np.random.Generator, is_sick: Any) -> Any:
        x = self.noise(rng, (len(is_sick), self.features))
        x[is_sick, : self.informative] += self.apart
        return x

    def model(self, rng: np.random.Generator) -> separatrix.Model:
        is_sick = rng.permutation(self.healthy + self.sick) < self.sick
        options = {"method": "lda", "priors": {"sick": PRIOR}} | self.options
        labels = np.where(is_sick, "sick", "healthy")
        return separatrix.fit(self.rows(rng, is_sick), labels, **options)

    def traffic(
        self, rng: np.random.Generator, share: float, shift: Any = 0, rows: int = ROWS
    ) -> Any:
        return self.rows(rng, rng.random(rows) < share) + shift


POPULATIONS = {
    "500 + 500 rows, 10 features": Population(),
    "200 + 200 rows": Population(200, 200),
    "1,960 + 40 rows": Population(1960, 40),
    "Correlated": Population(noise=correlated),
    "Log-normal": Population(noise=skewed),
    "Student's t, 3 df": Population(noise=heavy_tailed),
    "One informative feature of 3": Population(features=3, informative=1, apart=2.2),
    "QDA": Population(options={"method": "qda"}),
    "No held-out rows": Population(options={"validation": "none"}),
    "Wide: 120 + 80 rows, 500 features": Population(120, 80, 500, 50, options={"shrinkage": 0.9}),
}


def codes(reading: evidence.Reading) -> set[str]:
    return {warning["code"] for warning in reading["warnings"]}


def calm_readings(
    population: Population, model: separatrix.Model, rng: np.random.Generator, windows: int
) -> Iterator[evidence.Reading]:
    """A look at every step as a window of 10,000 rows fills, and then slides."""
    baseline, blocks, seen = evidence.Baseline(model), deque[evidence.Traffic](maxlen=10), 0
    for rows in [100, 50, 100, 150, 200, 400, *[1_000] * (10 * windows - 1)]:
        answer = model.predict(x := population.traffic(rng, PRIOR, rows=rows))
        block = baseline.summarise(x, answer.decided, answer.log_likelihood, answer.priors * rows)
        blocks.append(blocks.pop() + block if 0 < seen < 1_000 else block)
        yield evidence.reading(baseline, reduce(add, blocks), seen := seen + rows)


def outcomes(population: Population, seed: int, windows: int) -> dict[str, bool]:
    model = population.model(rng := np.random.default_rng(seed))
    shift = SHIFT * (np.arange(population.features) == 0)
    outbreak, drift, both = (
        evidence.monitor(model, population.traffic(rng, *change))
        for change in ((OUTBREAK, 0), (PRIOR, shift), (OUTBREAK, shift))
    )
    low, high = outbreak["interval"]["sick"]
    return {
        "Calm: any warning, ever": any(map(codes, calm_readings(population, model, rng, windows))),
        "Outbreak: reported": "prevalence_differs" in codes(outbreak),
        "taken for drift": "drift" in codes(outbreak),
        "interval covers": low <= OUTBREAK <= high,
        "Shift: reported": drift["features"]["x1"]["drifted"],
        "taken for an outbreak": "prevalence_differs" in codes(drift),
        "Both: both reported": len(codes(both)) == 2,
    }


def rates(population: Population, runs: int, windows: int) -> dict[str, float]:
    found = [outcomes(population, seed, windows) for seed in range(runs)]
    return {name: float(np.mean([one[name] for one in found])) for name in found[0]}


def main(runs: int = 200, windows: int = 5) -> None:
    for place, (name, population) in enumerate(POPULATIONS.items()):
        found = rates(population, runs, windows)
        if not place:
            print("| Training | " + " | ".join(found) + " |\n" + "| --- " * (len(found) + 1) + "|")
        print(
            f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in found.values()) + " |", flush=True
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
