"""Each feature at a usual size, and with ten times the rows, the features and the classes."""

import numpy as np

from benchmarks.measure import classes_of, header, race, row, seconds
from separatrix import fit, update
from separatrix.analysis import analyse

SHAPES = ((5_000, 12, 3), (50_000, 12, 3), (5_000, 120, 3), (5_000, 12, 30))
TRAININGS = [
    {},
    *({"method": method} for method in ("lda", "qda", "rda", "kernel")),
    *(
        {"method": "lda", name: value}
        for name, values in {
            "solver": ("svd", "lsqr", "cg", "randomized_svd"),
            "shrinkage": ("cv", "ledoit_wolf"),
            "validation": ("loo", "holdout"),
            "missing": ("chained", "knn", "drop"),
            "transform": ("log", "box_cox", "yeo_johnson"),
            "outliers": ("drop", "winsorize"),
            "resample": ("smote",),
            "select": ("stepwise",),
            "pca_components": (5,),
            "components": (1,),
            "bootstrap": (200,),
        }.items()
        for value in values
    ),
]


def main() -> None:
    header("Work", "5,000 x 12, 3 classes", "10x rows", "10x features", "10x classes")
    samples = [_sample(*shape) for shape in SHAPES]

    def report(name, work):
        usual, *larger = (race(lambda s=s: work(**s), rounds=2)[0] for s in samples)
        row(name, seconds(usual), *(f"{duration / usual:.1f}x" for duration in larger))

    for options in TRAININGS:
        name = "no options" if not options else "{}={}".format(*list(options.items())[-1])
        table = "gappy" if "missing" in options else "x"
        report(f"fit, {name}", lambda o=options, t=table, **s: fit(s[t], s["labels"], **o))
    for name, change in {"float32": np.float32, "column-major": np.asfortranarray}.items():
        report(f"fit, {name}", lambda x, labels, c=change, **_: fit(c(x), labels, method="lda"))
    for output in "posterior", "typicality", "contributions":
        report(f"predict {output}", lambda x, model, o=output, **_: model.predict(x, outputs=[o]))
    report("predict with gaps", lambda gappy, model, **_: model.predict(gappy))
    report("prevalence", lambda x, model, **_: model.prevalence(x))
    report("evaluate", lambda x, labels, model, **_: model.evaluate(x, labels))
    report("update", lambda x, labels, model, **_: update(model, x, labels))
    report("analysis", lambda model, **_: analyse(model))


def _sample(rows, features, classes):
    x, codes = classes_of(rows, features, classes, seed=1)
    x += 10
    labels = np.char.add("class ", np.minimum(codes, np.arange(rows) % (2 * classes)).astype(str))
    gappy = np.where(np.random.default_rng(0).random(x.shape) < 0.3 / features, np.nan, x)
    return {"x": x, "gappy": gappy, "labels": labels, "model": fit(x, labels, method="qda")}
