"""Data for tests: scikit-learn's bundled sets, R's figures for them, and small known cases."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from hypothesis import settings
from sklearn import datasets

R_SETS = ("iris", "wine", "breast_cancer")
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


class Sample(NamedTuple):
    x: np.ndarray
    labels: np.ndarray
    features: list[str] | None = None

    def csv(self, target="label"):
        header = [*self.features, target]
        rows = (
            [*map(repr, row), str(y)] for row, y in zip(self.x.tolist(), self.labels, strict=True)
        )
        return "".join(",".join(row) + "\n" for row in [header, *rows]).encode()

    def json(self, **options):
        table = {"rows": self.x.tolist(), "labels": self.labels.tolist()}
        return table | ({"columns": self.features} if self.features else {}) | options


@cache
def bundled(name):
    data = getattr(datasets, f"load_{name}")()
    data.data.flags.writeable = False
    return Sample(data.data, data.target_names[data.target], list(map(str, data.feature_names)))


@cache
def r_figures(name):
    return json.loads((Path(__file__).parent / "figures" / f"{name}.json").read_text())


def gaussian(rows, features, classes=3, seed=0, apart=1.0):
    """Classes that share a random covariance, in turn."""
    rng = np.random.default_rng(seed)
    codes = np.arange(rows) % classes
    means = rng.normal(size=(classes, features)) * apart
    mixing = np.eye(features) + rng.normal(size=(features, features)) / (2 * features**0.5)
    x = (rng.normal(size=(rows, features)) + means[codes]) @ mixing
    return Sample(x, np.array([f"c{k}" for k in codes]), [f"f{j}" for j in range(features)])


def case(**classes):
    rows = [row for members in classes.values() for row in members]
    labels = [name for name, members in classes.items() for _ in members]
    return Sample(np.array(rows, float).reshape(len(rows), -1), np.array(labels))


A = case(a=[0, 1, 2], b=[2, 4, 6, 8, 10])
_B = {"a": [(0, 0), (1, 2), (2, 1), (3, 3)], "b": [(2, 0), (4, 1), (3, 3), (6, 2), (5, 4)]}
B = case(**_B)
C = case(**_B, c=[(0, 4), (1, 6), (2, 5)])


def codes_of(model):
    return [notice.code for notice in model.warnings]


def message_of(model, code):
    return next(notice.message for notice in model.warnings if notice.code == code)
