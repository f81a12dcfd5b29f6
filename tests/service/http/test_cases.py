"""`cases`, on a real server."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.api import as_csv, ok, refused
from tests.samples import Sample, gaussian

X, LABELS, NAMES = gaussian(400, 4, classes=2, apart=0.6)
OLD = Sample(X[:100], LABELS[:100], NAMES)
LDA = "target=label&method=lda&divisor=mle"


@pytest.fixture(scope="module")
def client(live):
    lines = OLD.csv().splitlines(keepends=True)
    table = b"".join([*lines[:11], b"1,2,3,4,\n", *lines[11:]])  # Line 12 has no label.
    ok(live.post(f"/v1/models/cases?{LDA}&validation=loo", **as_csv(table)))
    return live


def test_cases_are_the_leave_one_out_posteriors_by_line_of_the_file(client):
    found = ok(client.get("/v1/models/cases/cases?priors=c1:0.2"))
    assert found["row"] == [*range(2, 12), *range(13, 103)]
    assert found["truth"] == OLD.labels.tolist()
    for row in 0, 10, 99:
        rest = np.arange(100) != row
        model = LinearDiscriminantAnalysis().fit(OLD.x[rest], OLD.labels[rest])
        joint = model.predict_proba(OLD.x[[row]])[0] / model.priors_ * [0.8, 0.2]
        assert found["posterior"]["c1"][row] == pytest.approx(joint[1] / joint.sum())
        assert found["class"][row] == model.classes_[joint.argmax()]

    saved = client.get("/v1/models/cases/cases?priors=c1:0.2", headers={"accept": "text/csv"})
    frame = pd.read_csv(io.BytesIO(saved.content))
    assert list(frame) == ["row", "truth", "class", "posterior.c0", "posterior.c1"]
    assert frame["row"].tolist() == found["row"]
    assert frame["posterior.c1"].tolist() == pytest.approx(found["posterior"]["c1"])


def test_mistakes_come_most_confident_first_and_in_pages(client):
    url = "/v1/models/cases/cases"
    wrong = ok(client.get(f"{url}?mistakes=true"))
    confusion = ok(client.get("/v1/models/cases"))["validation"]["confusion"]
    assert wrong["total"] == len(wrong["row"]) == confusion[0][1] + confusion[1][0] > 5
    claimed = [wrong["posterior"][name][i] for i, name in enumerate(wrong["class"])]
    assert claimed == sorted(claimed, reverse=True)
    page = ok(client.get(f"{url}?mistakes=true&offset=2&limit=3"))
    assert (page["row"], page["next_offset"]) == (wrong["row"][2:5], 5)
    beyond = client.get(f"{url}?offset=500", headers={"accept": "text/csv"})
    assert len(beyond.text.splitlines()) == 1
    assert None in ok(client.get(f"{url}?min_posterior=0.9"))["class"]


def test_cases_need_held_out_rows(client):
    ok(client.post(f"/v1/models/unvalidated?{LDA}&validation=none", **as_csv(OLD.csv())))
    assert refused(client.get("/v1/models/unvalidated/cases"), 422)["code"] == "not_validated"
    assert refused(client.get("/v1/models/cases/cases?priors=estimate"), 422)
