"""`separatrix.fit` and `model.predict` beside scikit-learn, on one thread."""

from functools import partial

import numpy as np
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from threadpoolctl import threadpool_limits

from benchmarks.measure import against, allocated, classes_of, header, megabytes, race, row, seconds
from separatrix import fit

PEERS = {
    "lda": (LinearDiscriminantAnalysis, ("svd", "lsqr", "eigen")),
    "qda": (QuadraticDiscriminantAnalysis, ("svd", "eigen")),
}
SHAPES = ((150, 4, 3), (2_000, 50, 5), (1_000_000, 20, 3), (80_000, 130, 3), (20_000, 784, 10))
plain_fit = partial(fit, divisor="mle", validation="none")


@threadpool_limits.wrap(limits=1)
def main() -> None:
    fitting()
    print()
    predicting()
    print()
    unusual_shapes()


def fitting() -> None:
    header("Fit", "Separatrix", "scikit-learn's fastest solver", "Over `X.T @ X`")
    for shape in SHAPES:
        x, labels = classes_of(*shape)
        for method, (kind, solvers) in PEERS.items():
            # On large data its default, svd, is several times slower than the others.
            peers = [kind(solver=s) for s in solvers if s != "svd" or x.size < 1e6]
            ours, bare, *theirs = race(
                partial(plain_fit, x, labels, method=method),
                partial(np.matmul, x.T, x),
                *(partial(peer.fit, x, labels) for peer in peers),
                rounds=3,
            )
            found = plain_fit(x, labels, method=method).predict(x[:99]).posterior
            assert_allclose(found, peers[0].predict_proba(x[:99]), atol=1e-6)
            work = f"{method.upper()}, {shape[0]:,} x {shape[1]}, {shape[2]} classes"
            floor = f"{ours / bare:.1f}" if x.size > 1e6 else ""
            row(work, seconds(ours), against(ours, min(theirs)), floor)


def predicting() -> None:
    header("Predict", "Separatrix", "`predict_proba`")
    x, labels = classes_of(1_000_000, 20, 3)
    for method, (kind, _) in PEERS.items():
        model, peer = plain_fit(x, labels, method=method), kind().fit(x, labels)
        for rows in x[:1], x:
            assert_allclose(model.predict(rows).posterior, peer.predict_proba(rows), atol=1e-6)
            ours, theirs = race(
                lambda model=model, rows=rows: model.predict(rows).labels,
                partial(peer.predict_proba, rows),
            )
            row(f"{method.upper()}, {len(rows):,} x 20", seconds(ours), against(ours, theirs))


def unusual_shapes() -> None:
    header("Fit", "Separatrix", "Allocates", "Beside")
    x, labels = classes_of(200, 20_000, 4)
    work = partial(plain_fit, x, labels, method="lda", shrinkage=0.5)
    ours, theirs = race(work, partial(LinearDiscriminantAnalysis().fit, x, labels))
    memory = f"{allocated(work) / x.nbytes:.1f}x the table"
    row(
        "200 x 20,000, shrunk",
        seconds(ours),
        memory,
        f"scikit-learn's default, {against(ours, theirs)}",
    )

    work = partial(fit, x, labels, method="lda", transform="yeo_johnson")
    row("The same, `yeo_johnson`, tuned and validated", seconds(*race(work, rounds=1)), "", "")

    rng = np.random.default_rng(0)
    sparse = scipy.sparse.random_array((100_000, 50_000), density=0.001, rng=rng).tocsr()
    for name, options in (
        ("shrunk", {"method": "lda", "shrinkage": 0.5, "validation": "none"}),
        ("no options", {}),
    ):
        work = partial(fit, sparse, np.arange(100_000) % 3, **options)
        row(
            f"Sparse 100,000 x 50,000, {name}",
            seconds(*race(work, rounds=1)),
            megabytes(allocated(work)),
            "",
        )
    for rows in 10_000, 100_000:
        rings = make_circles(rows, noise=0.08, factor=0.5, random_state=0)
        work = partial(plain_fit, *rings, kernel_gamma=4.0, shrinkage=0.01)
        row(
            f"Kernel, {rows:,} rows", seconds(*race(work, rounds=3)), megabytes(allocated(work)), ""
        )
