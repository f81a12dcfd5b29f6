"""Tables train alike whole, streamed and on a cluster."""

import pytest
from numpy.testing import assert_allclose

from separatrix_service.cluster import connected
from separatrix_service.options import TRAIN
from separatrix_service.tables import Format, Source
from separatrix_service.training import fit_tables, fitting
from tests.service.tables.files import IRIS, LIMITS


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

    def fit(frame, feature_order=(), **given):
        options = TRAIN.parse((), {"target": "label", "method": "lda"} | given)
        sources = [Source(frame.to_csv(index=False).encode(), Format.CSV)]
        return fit_tables(
            sources, options, LIMITS, lambda *_: None, cluster, feature_order=feature_order
        )

    return fit


def test_the_same_features_keep_their_order(fit):
    frame = IRIS.assign(colour=["red", "green", "blue"] * 50)
    first = fit(frame)
    second = fit(frame.iloc[:, ::-1], first.schema.features)
    assert second.schema == first.schema
    row = [[6, 2.9, 5, 1.7, 0, 1]]
    assert_allclose(second.model.predict(row).posterior, first.model.predict(row).posterior)
    assert fit(IRIS.iloc[:, ::-1], first.schema.features).schema.features[0] == "petal width (cm)"
