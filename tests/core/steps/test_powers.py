import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from separatrix.steps.powers import best_powers, power_transform

RNG = np.random.default_rng(0)
POSITIVE = np.column_stack(
    [RNG.lognormal(0, 2, 300), RNG.gamma(2, 50, 300), RNG.beta(6, 2, 300), RNG.pareto(1, 300)]
)
SIGNED = np.column_stack([POSITIVE - 0.7, -POSITIVE, RNG.standard_t(2, (300, 3))])


@pytest.mark.parametrize(
    ("function", "values", "oracle"),
    [("box_cox", POSITIVE, stats.boxcox), ("yeo_johnson", SIGNED, stats.yeojohnson)],
)
def test_powers_equal_scipys_despite_gaps_and_weights(function, values, oracle):
    weights = np.arange(300) % 3 + 1
    gappy = np.where(np.arange(300)[:, None] < 20, np.nan, values)
    powers = best_powers(gappy, weights.astype(float), function)
    expected = [oracle(np.repeat(column[20:], weights[20:]))[1] for column in values.T]
    assert_allclose(powers, np.clip(expected, -5, 5), atol=1e-5)
    bent = [oracle(column, power) for column, power in zip(values.T, powers, strict=True)]
    assert_allclose(power_transform(values, powers, function).T, bent)


def test_a_power_of_zero_is_the_log():
    assert_allclose(power_transform(POSITIVE, np.zeros(4), "box_cox"), np.log(POSITIVE))
