"""`python -m benchmarks.chart` draws the chart of docs/performance.md from its tables."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# A bar's name, the start of its row, and which of that row's ratios it shows.
BARS = [
    ("1 row over HTTP, mosec + onnxruntime", "1 row, requests", 0),
    ("1 row over HTTP, FastAPI + onnxruntime", "1 row, requests", 2),
    ("10,000 rows as JSON, MLServer", "10,000 rows as JSON arrays", 1),
    ("10,000 rows as Arrow, MLServer's JSON", "10,000 rows as Arrow", 1),
    ("Fit LDA 150 x 4, scikit-learn's fastest", "LDA, 150 x 4", 0),
    ("Fit QDA 150 x 4, scikit-learn's fastest", "QDA, 150 x 4", 0),
    ("Fit LDA 80,000 x 130, scikit-learn's fastest", "LDA, 80,000 x 130", 0),
    ("Fit QDA 80,000 x 130, scikit-learn's fastest", "QDA, 80,000 x 130", 0),
    ("Post a CSV and train, pandas + scikit-learn", "200,000 x 50 CSV", 0),
    ("Post Parquet and train, pandas + scikit-learn", "200,000 x 50 Parquet", 0),
]


def main() -> None:
    lines, ratios = PAGE.read_text().splitlines(), []
    for _, start, which in BARS:
        line = next(line for line in lines if line.startswith(f"| {start}"))
        ratios.append(float(re.findall(r"\(([\d.]+)x\)", line)[which]))
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh([bar[0] for bar in BARS], ratios, color="#0072b2"), fmt=" %.1fx")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Times as fast as the peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "separatrix"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
