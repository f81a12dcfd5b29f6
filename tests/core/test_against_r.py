"""Estimators that the HTTP tests do not already hold to R's figures."""

import pytest
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013

from separatrix import fit
from separatrix.analysis import analyse
from tests.samples import R_SETS, bundled, r_figures

pytestmark = pytest.mark.parametrize("name", R_SETS)


def test_rda_equals_klar(name):
    (x, labels, _), r = bundled(name), r_figures(name)
    model = fit(x, labels, method="rda", pooling=0.5, shrinkage=0.1, shrinkage_target="spherical")
    assert_allclose(model.predict(x[r["rows"]]).posterior, r["rda"]["posterior"], atol=1e-9)


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_leave_one_out_equals_refitting_in_r(name, method):
    found = fit(*bundled(name)[:2], method=method, validation="loo").validation.summary
    expected = r_figures(name)[method]["leave_one_out"]
    assert found["confusion"] == expected["confusion"]
    assert found["kappa"] == approx(expected["kappa"], abs=1e-9)
    assert found["auc"] == approx(expected["auc"], abs=1e-4 if method == "qda" else 1e-9)


def test_forward_selection_equals_klar(name):
    x, labels, features = bundled(name)
    levels = {"p_to_enter": 0.2, "p_to_remove": 1}
    model = fit(x, labels, features=features, method="lda", select="stepwise", **levels)
    found = analyse(model)["stepwise"]
    for key, expected in r_figures(name)["forward_selection"].items():
        assert found[key] == (expected if key == "order" else approx(expected, rel=1e-8))


@pytest.mark.parametrize(
    "options", [{}, {"method": "qda", "shrinkage": 0.3}, {"resample": "smote"}]
)
def test_the_analysis_equals_r_whatever_the_model(name, options):
    def compare(found, expected, path):
        if isinstance(expected, dict):
            for key in expected:
                compare(found[key], expected[key], f"{path}.{key}")
        elif isinstance(expected, list):
            for ours, theirs in zip(found, expected, strict=True):
                compare(ours, theirs, path)
        else:  # R's axes have arbitrary signs.
            signed = "canonical" not in path
            ours, theirs = (found, expected) if signed else (abs(found), abs(expected))
            assert ours == approx(theirs, rel=1e-7, abs=1e-300), path

    compare(analyse(fit(*bundled(name)[:2], **options)), r_figures(name)["analysis"], name)
