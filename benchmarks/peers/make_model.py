"""Run in a peer's environment: fit scikit-learn's LDA to `table.npz`, and save it for each peer."""

import json
from pathlib import Path

import joblib
import numpy as np
from skl2onnx import to_onnx
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

table = np.load("table.npz")
model = LinearDiscriminantAnalysis().fit(table["x"], table["labels"])
joblib.dump(model, "lda.joblib")
graph = to_onnx(model, table["x"][:1], options={"zipmap": False}, target_opset=17)
Path("lda.onnx").write_bytes(graph.SerializeToString())
runtime = {"implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "lda.joblib"}}
Path("model-settings.json").write_text(json.dumps({"name": "lda"} | runtime))
