"""The monitor as a server keeps it: its window, its workers and its gauges."""

import re
from pathlib import Path

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import separatrix
from benchmarks.monitor import Population, codes
from separatrix import evidence
from separatrix_service.http import monitor
from tests.api import as_csv, in_process, ok
from tests.server import eventually, running_server

ROOT = Path(__file__).parents[3]
PEOPLE, RNG = Population(), np.random.default_rng(0)
IS_SICK = np.arange(2_000) % 2 == 1
X, LABELS = PEOPLE.rows(RNG, IS_SICK), np.where(IS_SICK, "sick", "healthy")
OPTIONS = {"method": "lda", "priors": {"sick": 0.02}}
TRAINING = {"rows": X.tolist(), "labels": LABELS.tolist()} | OPTIONS
CALM, OUTBREAK = PEOPLE.traffic(RNG, 0.02), PEOPLE.traffic(RNG, 0.1)


def served(tmp_path, **settings):
    send = in_process(tmp_path, **settings)
    ok(send("POST", "/v1/models/m", json=TRAINING))
    return send


def score(send, x, ref="m", **options):
    ok(send("POST", f"/v1/models/{ref}/predict", json={"rows": x.tolist()} | options))


def read(send, ref="m"):
    return ok(send("GET", f"/v1/models/{ref}/monitor"))


def gauges(send):
    """By name and the values of any labels beyond the model's."""
    return {
        (one.name.removeprefix("separatrix_monitor_"), *map(one.labels.get, labels)): one.value
        for family in text_string_to_metric_families(send("GET", "/metrics").text)
        for one in family.samples
        if one.name.startswith("separatrix_monitor_")
        for labels in [sorted(one.labels.keys() - {"model"}, reverse=True)]
    }


def test_workers_and_protocols_add_up_to_one_batch_of_the_same_rows(tmp_path):
    with running_server(tmp_path, workers=2) as server:
        send = server.client.request
        ok(send("POST", "/v1/models/m", json=TRAINING))
        empty = read(send)
        assert (empty["rows"], empty["since"], empty["prevalence"]) == (0, None, None)
        assert empty["priors"] == {"healthy": 0.98, "sick": 0.02}

        for row in OUTBREAK[:300]:
            score(send, row[None])
        tensor = {"name": "x", "shape": [100, 10], "datatype": "FP64"}
        tensor["data"] = OUTBREAK[300:400].ravel().tolist()
        ok(send("POST", "/v2/models/m/infer", json={"inputs": [tensor]}))
        for part in np.split(OUTBREAK[400:], 13):
            with httpx.Client(base_url=server.url, trust_env=False) as another:
                score(another.request, part)
        eventually(lambda: read(send)["rows"] == 3_000)
        found, exported = read(send), gauges(send)

    whole = evidence.monitor(separatrix.fit(X, LABELS, **OPTIONS), OUTBREAK)
    assert found["prevalence"] == pytest.approx(whole["prevalence"])
    assert found["features"]["x3"] == pytest.approx(whole["features"]["x3"])
    assert codes(found) == {"prevalence_differs"}
    assert exported["prevalence", "1", "sick"] == found["prevalence"]["sick"]
    assert exported["shift", "1", "x3"] == found["features"]["x3"]["shift"]
    assert exported["warning", "1", "prevalence_differs"] == 1
    assert exported["warning", "1", "drift"] == 0
    alerted = re.findall(r"separatrix_monitor_(\w+)", (ROOT / "deploy/alerts.yml").read_text())
    assert set(alerted) <= {name for name, *_ in exported}


def test_the_window_slides(tmp_path):
    send = served(tmp_path, monitor_rows=3_000)
    for x, warned in (CALM, set()), (OUTBREAK, {"prevalence_differs"}), (CALM, set()):
        for part in np.split(x, 6):
            score(send, part)
        found = read(send)
        assert (found["rows"], found["sampled_rows"], codes(found)) == (3_000, None, warned)


def test_gauges_wait_while_summing_has_had_its_share_but_a_reader_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "SHARE", 1e-9)
    monkeypatch.setattr(monitor, "BURST_SECONDS", 0)
    send = served(tmp_path, monitor_rows=3_000)
    for x in CALM, CALM, CALM, OUTBREAK:
        score(send, x)
        assert gauges(send)["warning", "1", "prevalence_differs"] == 0
    found = read(send)
    assert (found["rows"], codes(found)) == (3_000, {"prevalence_differs"})


def test_a_batch_beyond_the_window_is_sampled_throughout(tmp_path):
    send = served(tmp_path, monitor_rows=1_000)
    score(send, PEOPLE.rows(np.random.default_rng(1), np.arange(4_000) < 1_000))
    found = read(send)
    assert (found["rows"], found["sampled_rows"]) == (4_000, 1_000)
    assert found["prevalence"]["sick"] == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("setting", [{"monitor_rows": 0}, {"monitor_days": 1e-12}])
def test_rows_are_forgotten_or_never_watched(tmp_path, setting):
    score(send := served(tmp_path, **setting), CALM[:200])
    assert read(send)["rows"] == 0


def test_each_request_brings_its_own_priors_and_abstentions(tmp_path):
    send = served(tmp_path)
    score(send, OUTBREAK[:2_000], priors={"sick": 0.05})
    score(send, OUTBREAK[2_000:], priors={"sick": [0.1, 0.3] * 500}, min_posterior=1)
    found = read(send)
    assert found["priors"]["sick"] == pytest.approx(0.1)
    assert found["undecided"] == pytest.approx(1 / 3)
    assert not found["warnings"]


def test_a_rollback_ends_the_alerts_and_the_oldest_versions_make_room(tmp_path, monkeypatch):
    send = served(tmp_path)
    ok(send("POST", "/v1/models/m", json=TRAINING))
    score(send, CALM + 2 * np.eye(10)[0])
    assert gauges(send)["warning", "2", "drift"] == 1
    ok(send("PUT", "/v1/models/m/active", json={"version": 1}))
    score(send, CALM)
    monkeypatch.setattr(monitor, "IDLE_SECONDS", 0)
    assert {version for _, version, *_ in gauges(send)} == {"1"}
    assert codes(read(send, "m@2")) == {"drift"}
    monkeypatch.setattr(monitor, "MOST_BYTES", 1)
    score(send, CALM)
    assert (read(send)["rows"], read(send, "m@2")["rows"]) == (6_000, 0)
    assert send("DELETE", "/v1/models/m").is_success
    assert not gauges(send)


def test_a_category_is_one_feature(live):
    def table(rows, sites):
        cells = zip(X[rows, 0], np.resize(sites, 1_000), LABELS[rows], strict=True)
        return as_csv("level,site,label\n" + "".join(f"{x},{s},{y}\n" for x, s, y in cells))

    ok(live.post("/v1/models/sites?target=label&method=lda", **table(slice(1_000), list("abc"))))
    ok(live.post("/v1/models/sites/predict", **table(slice(1_000, None), list("accbccc"))))
    features = read(live.request, "sites")["features"]
    assert {name: one["drifted"] for name, one in features.items()} == {"level": 0, "site": 1}


def test_a_published_score_has_its_gaps_counted(live):
    content = (ROOT / "examples/altman.json").read_bytes()
    json = {"content": content, "headers": {"content-type": "application/json"}}
    ok(live.post("/v1/models/watched/import", **json))
    score(live.request, np.array([[1, 1, 1, 1, 1], [None, 1, 1, 1, 1]]), "watched")
    found = read(live.request, "watched")
    assert (found["rows"], found["undecided"], found["priors"]) == (2, 0.5, None)
    assert [one["missing"] for one in found["features"].values()] == [0.5, 0, 0, 0, 0]
