"""Tables train alike whole, streamed and on a cluster."""

import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons

import separatrix
from separatrix_service.cluster import connected
from separatrix_service.options import TRAIN
from separatrix_service.tables import Format, Source
from separatrix_service.training import fit_tables, fitting, summaries
from tests.server import eventually
from tests.service.tables.files import IRIS, LIMITS, refusal


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **loopback) as local,
        connected(local.scheduler_address) as cluster,
    ):
        cluster.split_bytes = 1500
        yield cluster


@pytest.fixture(params=["whole", "streamed", "cluster"])
def fit(request, monkeypatch):
    cluster = request.getfixturevalue("cluster") if request.param == "cluster" else None
    if request.param != "whole":
        monkeypatch.setattr(fitting, "SMALL_CELLS", 0)
    return partial(fitted, cluster=cluster)


def fitted(frame, cluster=None, **given):
    options = TRAIN.parse((), {"target": "label", "method": "lda"} | given)
    sources = [Source(frame.to_csv(index=False).encode(), Format.CSV)]
    return fit_tables(sources, options, LIMITS, lambda *_: None, cluster)


def test_a_level_that_comes_late_is_coded_as_in_memory(fit):
    frame = IRIS.assign(colour=["red", "green"] * 70 + ["blue", "red"] * 5)
    x = pd.get_dummies(frame.drop(columns="label"), drop_first=True).to_numpy(float)
    expected = separatrix.fit(x, frame.label, method="lda").predict(x).posterior
    assert_allclose(fit(frame).model.predict(x).posterior, expected, atol=1e-9)


def test_counters_subjects_and_totals_are_found_however_the_rows_arrive(fit):
    frame = IRIS.assign(n=range(150), patient_id=np.repeat(range(30), 5))
    total = IRIS.iloc[:, :4].agg(["sum"]).assign(label="Total")
    version, x = fit(pd.concat([frame, total]).convert_dtypes()), IRIS.iloc[:, :4].to_numpy()
    assert (version.schema.features, version.schema.groups) == (tuple(IRIS)[:4], "patient_id")
    expected = separatrix.fit(x, IRIS.label, method="lda").predict(x).posterior
    assert_allclose(version.model.predict(x).posterior, expected, atol=1e-9)


def test_a_missing_code_in_the_last_row_is_refused(fit):
    frame = IRIS.copy()
    frame.iloc[-1, 0] = -999
    assert refusal(fit, frame).startswith("missing_code")


def test_repeated_subjects_validate_near_chance_on_noise():
    rng, accuracies = np.random.default_rng(0), []
    for _ in range(15):
        x = np.repeat(rng.normal(size=(24, 12)), 5, axis=0) + rng.normal(0, 0.1, (120, 12))
        frame = pd.DataFrame(x).add_prefix("m")
        frame = frame.assign(patient_id=np.repeat(range(24), 5), label=np.repeat(["a", "b"], 60))
        accuracies.append(fitted(frame).card()["validation"]["accuracy"])
    assert 0.35 < np.mean(accuracies) < 0.6


@pytest.mark.parametrize("times", [3, 12])
def test_copies_validate_near_chance_on_noise_however_they_arrive(fit, times):
    rng, accuracies = np.random.default_rng(0), []
    for _ in range(5):
        frame = pd.DataFrame(rng.normal(size=(40, 25)).round(2)).add_prefix("m")
        frame = frame.assign(label=["a", "b"] * 20).loc[np.tile(range(40), times)]
        accuracies.append(fit(frame).card()["validation"]["accuracy"])
    assert 0.35 < np.mean(accuracies) < 0.62


def test_relative_weights_count_as_their_effective_rows(fit):
    weights = np.random.default_rng(0).uniform(500, 3000, 150)
    counts = fit(IRIS.assign(w=weights), weights="w").card()["class_counts"]
    assert_allclose(sum(counts.values()), weights.sum() ** 2 / (weights**2).sum())


def test_a_pool_with_a_kernel_is_trained_however_the_rows_arrive(fit):
    x, labels = make_moons(1200, noise=0.2, random_state=0)
    frame = pd.DataFrame(x[:200]).add_prefix("m").assign(label=labels[:200])
    model = fit(frame, method="auto").model
    assert (model.method, model.holds_rows) == ("pool", True)
    assert model.evaluate(x[200:], labels[200:])["log_loss"] < 0.15


def slowly(partition, place, scan):
    time.sleep(0.15)
    return summaries.scan_partition(partition, place, scan)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_that_loses_a_worker_gives_the_same_answer(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(fitting, "scan_partition", slowly)
    frame = IRIS.assign(offset=1e9 + np.random.default_rng(0).normal(size=150))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local,
        connected(local.scheduler_address) as cluster,
    ):
        cluster.split_bytes = 400
        victim, tasks, left = psutil.Process(local.workers[0].pid), local.scheduler.tasks, []

        def kill_midway():
            eventually(
                lambda: any(t.state == "memory" and "call" in str(t.key) for t in [*tasks.values()])
            )
            time.sleep(0.5)
            left.append(len(tasks))
            victim.kill()

        (killer := threading.Thread(target=kill_midway)).start()
        model = fitted(frame, cluster, method="qda").model
        killer.join()
        local.wait_for_workers(2)  # Or closing would wait for the one that is restarting.
    assert left[0] > 0
    x = frame.drop(columns="label").to_numpy()
    expected = separatrix.fit(x, frame.label, method="qda").predict(x).posterior
    assert_allclose(model.predict(x).posterior, expected, rtol=0, atol=1e-9)
