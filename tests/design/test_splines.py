from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from leastwise.design.splines import spline


def b_spline(knots, i, degree, x, derivative):
    """By its definition, in rational arithmetic."""
    if degree == 0:
        return Fraction(derivative == 0 and knots[i] <= x < knots[i + 1])
    total = Fraction(0)
    for j, sign, end in ((i, 1, knots[i]), (i + 1, -1, knots[i + degree + 1])):
        if span := knots[j + degree] - knots[j]:
            lower = b_spline(knots, j, degree - 1, x, max(derivative - 1, 0))
            total += sign * (degree if derivative else x - end) / span * lower
    return total


@settings(max_examples=40)
@given(st.lists(st.integers(1, 9), max_size=5), st.integers(1, 4), st.integers(0, 2), st.integers(0, 2**32))
def test_b_splines_and_their_derivatives(inner, degree, derivative, seed):
    derivative = min(derivative, degree)
    curves = spline(False, degree, True, 0.0, 10.0, tuple(map(float, sorted(inner))))
    x = np.append(np.random.default_rng(seed).uniform(0, 10, 4), [0, *inner])
    knots = list(map(Fraction, curves.knots))
    exact = [
        [b_spline(knots, i, degree, Fraction(at), derivative) for at in x] for i in range(len(curves.mix))
    ]
    np.testing.assert_allclose(curves(x, derivative), np.array(exact, float), rtol=1e-13, atol=1e-14)


def test_long_columns_are_evaluated_in_chunks():
    curves, x = spline(True, 3, False, 0.0, 1.0, (0.3, 0.6)), np.linspace(0, 1, 7)
    np.testing.assert_allclose(curves(np.tile(x, 5000)), np.tile(curves(x), 5000), atol=1e-15)
