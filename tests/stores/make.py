"""Write a store of the current format, with one model of each kind and what each answers."""

import json
from pathlib import Path

from separatrix_service.store import FORMAT
from tests.api import in_process, ok
from tests.kinds import KINDS, sample_for

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
OUTPUTS = ["class", "posterior", "discriminant", "canonical", "distance", "typicality"]


def answers(call, name, request):
    """What a stored model must go on saying."""
    url = f"/v1/models/{name}"
    found = {"predict": ok(call("POST", f"{url}/predict", json=request))}
    if (study := call("GET", f"{url}/analysis")).is_success:
        study, validation = study.json(), study.json()["validation"]
        found["eigenvalues"] = study["canonical"]["eigenvalues"]
        found["validation"] = [validation.get(key) for key in ("log_loss", "confusion")]
        found["diagnostics"] = [len(study["map"].get("codes", [])), study["outliers"].get("count")]
        found["bootstrap"] = study["bootstrap"].get("structure")
    return found


def main():
    folder = HERE / f"format-{FORMAT}"
    folder.mkdir()
    call, requests = in_process(folder), {}
    for kind, options in KINDS.items():
        sample = sample_for(kind)
        ok(call("POST", f"/v1/models/{kind}", json=sample.json(**options)))
        first, second = sample.x[:2].round(2).tolist()
        requests[kind] = {"rows": [first, [None, *second[1:]]], "outputs": OUTPUTS}

    x, labels, _ = sample_for("lda")
    rows = [
        {"key": f"k{i}", "size": row[0], "site": "ab"[i % 2]} for i, row in enumerate(x.tolist())
    ]
    table = {"rows": rows, "labels": labels.tolist()}
    defaults = {
        "id": "key",
        "priors": {"c0": 0.01},
        "costs": {"c0": {"c1": 50}},
        "min_posterior": 0.6,
    }
    ok(call("POST", "/v1/models/updated", json=table | defaults))
    ok(call("POST", "/v1/models/updated/update", json=table))
    requests["updated"] = requests["updated@1"] = {"rows": rows[:6]}
    for name, row in ("altman", [0.1, 0.2, 0.1, 1, 1]), ("senility", [10, 8, 7, 5]):
        ok(
            call(
                "POST", f"/v1/models/{name}/import", content=(EXAMPLES / f"{name}.json").read_text()
            )
        )
        requests[name] = {"rows": [row]}

    cases = [[name, request, answers(call, name, request)] for name, request in requests.items()]
    folder.with_suffix(".jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    for lock in folder.glob("*/*lock"):
        lock.unlink()


if __name__ == "__main__":
    main()
