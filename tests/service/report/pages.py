"""Models of every kind, and a reader for the pages that describe them."""

from html.parser import HTMLParser

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

import separatrix
from separatrix.analysis import analyse
from separatrix_service.report import render_report

IRIS, WINE, CANCER = load_iris(), load_wine(), load_breast_cancer()
AWKWARD = ["<b>x</b>", "$a^$", "_x", "鸢尾花", "زهرة", "a&amp;\"b'", "long" * 100, "bell\x07"]
SUMMARY = {
    "features": ["a", "b"],
    "counts": {"x": 50, "y": 50},
    "means": {"x": [1, 0], "y": [0, 0]},
    "covariance": [[2, 1], [1, 3]],
}


def bundled(data, **options):
    labels = data.target_names[data.target]
    return separatrix.fit(data.data, labels, features=list(data.feature_names), **options)


def blobs(classes, width, each=20, spread=2):
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(classes), each)
    x = rng.normal(size=(len(codes), width)) + spread * rng.normal(size=(classes, width))[codes]
    return x, codes


def awkward(names=AWKWARD, classes=None):
    x, codes = blobs(classes or len(names), len(names))
    return separatrix.fit(x, [names[k] for k in codes], features=names, method="lda")


def perfect_separator(classes):
    x, codes = blobs(classes, 3)
    return separatrix.fit(np.column_stack([x, codes, np.ones(len(x))]), codes, method="lda")


def updated():
    return separatrix.update(bundled(IRIS, method="lda"), IRIS.data[:5] + 1, ["new"] * 5)


MODELS = {
    "lda": lambda: bundled(IRIS, method="lda"),
    "auto": lambda: bundled(WINE, bootstrap=50),
    "two classes": lambda: bundled(CANCER, method="lda", threshold={"malignant": 0.2}),
    "qda": lambda: bundled(CANCER, method="qda", validation="holdout"),
    "rda": lambda: bundled(IRIS, method="rda", transform="log"),
    "kernel": lambda: separatrix.fit(*blobs(2, 2), method="kernel"),
    "shrunk": lambda: bundled(WINE, method="lda", shrinkage="ledoit_wolf"),
    "wide": lambda: separatrix.fit(*blobs(4, 2308, 8, 0.3), method="lda"),
    "one feature": lambda: separatrix.fit(*blobs(3, 1), method="lda"),
    "two features": lambda: separatrix.fit(*blobs(3, 2), method="lda", min_posterior=0.9),
    "stepwise": lambda: bundled(WINE, method="lda", select="stepwise"),
    "sparse signature": lambda: separatrix.fit(*blobs(3, 80, 10, 0.7), select="sparse"),
    "pls": lambda: bundled(WINE, method="pls", spectra="derivative1", spectra_window=5),
    "robust": lambda: bundled(IRIS, method="qda", covariance="robust"),
    "pca": lambda: bundled(WINE, method="lda", pca_components=3),
    "unvalidated": lambda: bundled(IRIS, method="lda", validation="none"),
    "imported": lambda: separatrix.from_state(SUMMARY),
    "updated": updated,
    "one-row class": lambda: separatrix.fit(IRIS.data[:101], IRIS.target[:101], method="qda"),
    "perfect separator": lambda: perfect_separator(2),
    "perfect separator of three": lambda: perfect_separator(3),
    "equal means": lambda: separatrix.fit([[0], [1], [2]] * 2, list("aaabbb"), method="lda"),
    "zero prior": lambda: bundled(CANCER, method="lda", priors={"benign": 0}),
    "always abstains": lambda: separatrix.fit(*blobs(2, 2, spread=0.1), min_posterior=1),
    "costs": lambda: bundled(IRIS, priors={"setosa": 0}, costs={"virginica": {"versicolor": 9}}),
    "40 classes": lambda: separatrix.fit(*blobs(40, 10, 60), method="lda"),
    "1,000 classes": lambda: separatrix.fit(*blobs(1000, 4, 3), method="lda"),
}


def card_of(model, name="study"):
    return model.card() | {
        "name": name,
        "version": 3,
        "created": "2030-01-02T03:04:05Z",
        "target": "label",
    }


def report_of(model, **options):
    return render_report(card_of(model), analyse(model, **options))


class Page(HTMLParser):
    """A page's tags, its words, and the cells of each table by its caption."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.words, self.tables = [], [], {}
        self.feed(html.partition("</head>")[2])
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag in ("figcaption", "th", "td"):
            self.start = len(self.words)
        elif tag == "table":
            self.rows = self.tables[getattr(self, "caption", "")] = []
        elif tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        if tag == "figcaption":
            self.caption = "".join(self.words[self.start :]).strip()
        elif tag in ("th", "td"):
            self.rows[-1].append("".join(self.words[self.start :]))

    def handle_data(self, data):
        self.words.append(data)

    @property
    def links(self):
        return [attributes["href"] for _, attributes in self.tags if "href" in attributes]
