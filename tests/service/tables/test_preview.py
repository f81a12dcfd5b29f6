import numpy as np
import pytest

from tests.api import as_csv, in_process, ok, refused
from tests.service.tables.files import IRIS

FRAME = IRIS.set_axis(["a", "b", "c", "d", "label"], axis=1).assign(
    n=range(150),
    patient_id=np.repeat(range(30), 5),
    colour=["red", "green", None] * 50,
    w=[1, 2] * 75,
)


@pytest.fixture
def api(tmp_path):
    return in_process(tmp_path)


def test_the_preview_shows_what_training_then_does(api):
    body, query = as_csv(FRAME.to_csv()), "target=label&weights=w&exclude=d&method=lda"
    shown = ok(api("POST", f"/v1/tables/preview?{query}", **body))
    assert ok(api("GET", "/v1/models"))["models"] == []
    columns = {column.pop("name"): column for column in shown["columns"]}
    assert {name: column["role"] for name, column in columns.items()} == {
        **dict.fromkeys("abc", "number"),
        **dict.fromkeys(["", "d", "n"], "left_out"),
        **{"label": "target", "patient_id": "groups", "colour": "category", "w": "weights"},
    }
    assert (columns["colour"]["missing"], columns["colour"]["examples"]) == (50, ["red", "green"])
    assert "running count" in columns["n"]["reason"]
    card = ok(api("POST", f"/v1/models/m?{query}&validation=none", **body))
    assert (card["features"], card["options"]["groups"]) == ([*"abc", "colour"], "patient_id")
    assert shown["rows"] == 150
    assert all(warning in card["warnings"] for warning in shown["warnings"])


def test_it_refuses_as_training_does_once_there_is_a_target(api):
    body = as_csv(FRAME.replace({"d": {0.1: -999}}).to_csv(index=False))
    columns = ok(api("POST", "/v1/tables/preview", **body))["columns"]
    assert [column["name"] for column in columns if column["error"]] == ["d"]
    for route in "tables/preview", "models/m":
        problem = refused(api("POST", f"/v1/{route}?target=label", **body), 422)
        assert problem["detail"] == columns[3]["error"]["message"]


def test_without_a_target_it_names_the_option_that_a_layout_needs(api):
    def warned(text):
        shown = ok(api("POST", "/v1/tables/preview", **as_csv(text)))
        return " ".join(warning["message"] for warning in shown["warnings"])

    turned = IRIS.set_axis([f"S{i}" for i in range(150)]).T
    assert "`orientation`" in warned(turned.to_csv())
    assert "`header`" in warned(IRIS[1:].to_csv(header=False, index=False))
    assert warned(IRIS.to_csv(index=False)) == ""
