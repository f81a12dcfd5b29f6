"""How often the monitor warns, by seeded simulation. Each run trains on a sample of its own."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import separatrix
from benchmarks.measure import classes_of, header, row, seconds
from benchmarks.serving import Request, concurrently
from separatrix import evidence
from tests.server import Server, running_server

PRIOR, OUTBREAK, SHIFT, ROWS = 0.02, 0.1, 0.5, 3_000
type Noise = Callable[[np.random.Generator, tuple[int, int]], Any]


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    return rng.normal(size=shape)


def correlated(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    signs = (-1) ** np.arange(shape[1])
    return (rng.normal(size=shape) + rng.normal(size=(shape[0], 1)) * signs) / 2**0.5


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    return (rng.lognormal(size=shape) - np.e**0.5) / (np.e**2 - np.e) ** 0.5


def with_categories(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    """The last three features mark the levels of a category, of which one is rare."""
    x = rng.normal(size=shape)
    x[:, -3:] = rng.multinomial(1, [0.3, 0.1, 0.005, 0.595], shape[0])[:, :3]
    return x


def with_gaps(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
    return np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape))


@dataclass(frozen=True)
class Population:
    """Features with a within-class SD of 1, of which `informative` are higher in the sick."""

    healthy: int = 500
    sick: int = 500
    features: int = 10
    informative: int = 10
    apart: float = 0.7
    noise: Noise = normal
    spread: float = 1
    """Of the sick, in the second half of the features."""
    kinds: int = 1
    """Classes into which the healthy fall."""
    options: dict[str, Any] = field(default_factory=dict)

    def rows(self, rng: np.random.Generator, is_sick: Any, kind: Any = 0) -> Any:
        x = self.noise(rng, (len(is_sick), self.features))
        x[is_sick, self.features // 2 :] *= self.spread
        centres = np.random.default_rng(0).normal(0, 0.7, (self.kinds, self.features))
        x += np.where(is_sick[:, None], 0, (centres - centres[0])[kind])
        x[is_sick, : self.informative] += self.apart
        return x

    def model(self, rng: np.random.Generator) -> separatrix.Model:
        is_sick = rng.permutation(self.healthy + self.sick) < self.sick
        kind = rng.integers(self.kinds, size=len(is_sick))
        names = np.array(["healthy", *(f"healthy {k}" for k in range(1, self.kinds))])
        priors = dict.fromkeys(names.tolist(), (1 - PRIOR) / self.kinds) | {"sick": PRIOR}
        options = {"method": "lda", "priors": priors} | self.options
        labels = np.where(is_sick, "sick", names[kind])
        return separatrix.fit(self.rows(rng, is_sick, kind), labels, **options)

    def traffic(
        self, rng: np.random.Generator, share: float, shift: Any = 0, rows: int = ROWS
    ) -> Any:
        return self.rows(rng, rng.random(rows) < share, rng.integers(self.kinds, size=rows)) + shift


AUTO = {"method": "auto"}
POPULATIONS = {
    "500 + 500 rows, 10 features": Population(),
    "200 + 200 rows": Population(200, 200),
    "1,960 + 40 rows": Population(1960, 40),
    "Correlated": Population(noise=correlated),
    "Log-normal": Population(noise=skewed),
    "A category with a rare level": Population(500, 500, 13, noise=with_categories),
    "A tenth of the cells empty": Population(noise=with_gaps),
    "1,450 + 50 rows, one informative feature of 3": Population(1450, 50, 3, 1, apart=2.2),
    "10 classes": Population(1800, 200, kinds=9),
    "Wide: 120 + 80 rows, 500 features": Population(120, 80, 500, 50, options={"shrinkage": 0.9}),
    "No held-out rows": Population(options={"validation": "none"}),
    "`auto`": Population(options=AUTO),
    "`auto`, unequal spreads": Population(spread=1.5, options=AUTO),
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


def rates(population: Population, runs: int, windows: int, each: Any = map) -> dict[str, float]:
    found = list(each(partial(outcomes, population, windows=windows), range(runs)))
    return {name: float(np.mean([one[name] for one in found])) for name in found[0]}


def main(runs: int = 100, windows: int = 2) -> None:
    print(f"Changes are judged on {ROWS:,} rows, and calm traffic over {10_000 * windows:,}.\n")
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for place, (name, population) in enumerate(POPULATIONS.items()):
            is_slow = population.options == AUTO or population.features > 100
            found = rates(
                population, count := runs * 2 // 5 if is_slow else runs, windows, pool.map
            )
            if not place:
                header("Training", "Runs", *found)
            row(name, count, *(f"{rate:.0%}" for rate in found.values()))
    print()
    overhead()


def overhead(rounds: int = 5) -> None:
    """Two servers take turns under full load. Needs wrk."""
    x, labels = classes_of(4_000, 30, 3)
    training = {"rows": x[:3_000].tolist(), "labels": labels[:3_000].tolist(), "method": "lda"}
    header("CPU for a request, 30 features", "Monitor off", "On", "Added")
    with (
        tempfile.TemporaryDirectory() as store,
        running_server(store, monitor_rows=0) as off,
        running_server(store) as on,
    ):
        on.client.post("/v1/models/m", json=training).raise_for_status()

        def cost(server: Server, request: Request, connections: int) -> float:
            process = psutil.Process(server.process.pid)
            before = sum(process.cpu_times()[:2])
            start, rate = (
                time.perf_counter(),
                concurrently([request], server.port, Path(store), 1, connections),
            )
            return (sum(process.cpu_times()[:2]) - before) / (time.perf_counter() - start) / rate

        for name, size, connections in ("1 row", 1, 16), ("100 rows", 100, 4):
            request = Request.json("/v1/models/m/predict", rows=x[-size:].round(6).tolist())
            laps = [
                [cost(one, request, connections) for one in (off, on)] for _ in range(1 + rounds)
            ]
            without, with_it = np.min(laps[1:], axis=0)
            row(name, seconds(without), seconds(with_it), f"{with_it / without - 1:+.1%}")
