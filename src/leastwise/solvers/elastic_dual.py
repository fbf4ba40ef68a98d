"""The elastic net on more columns than rows, by Newton's method on the dual: one unknown for each row.

Given the residuals r, each coefficient has a closed form θ(r). The solution is where r = y − X·θ(r).
"""

import numpy as np

from leastwise.arrays import Floats, Mask

_STEPS = 60
_SHORTEST = 1e-9


def are_free(theta: Floats, costs: Floats) -> Mask:
    """The coefficients that are neither zero nor at a bound."""
    return (theta != 0) & (costs[2] < theta) & (theta < costs[3])  # type: ignore[no-any-return]


def newton_on_dual(lines: Floats, y: Floats, costs: Floats, strength: float, residuals: Floats) -> Floats:
    """θ, from a guess at the residuals. `lines` are the columns, each of which has an l2 above zero."""
    l1, l2 = strength * costs[0], strength * costs[1]

    def evaluate(r: Floats, pull: Floats) -> tuple[float, Floats]:
        theta = ((pull - pull.clip(-l1, l1)) / l2).clip(costs[2], costs[3])
        return float(r @ (r / 2 - y) + theta @ (pull - l2 / 2 * theta) - l1 @ abs(theta)), theta

    pull = lines @ residuals
    value, theta = evaluate(residuals, pull)
    for _ in range(_STEPS):
        free = are_free(theta, costs)
        scaled = lines[free] / np.sqrt(l2[free, None])
        slope = residuals - y + theta @ lines
        step = np.linalg.solve(scaled.T @ scaled + np.eye(len(y)), -slope)
        along, length, signs = lines @ step, 1.0, np.sign(theta)
        allowed = value + 1e-14 * abs(value)
        while True:
            value, moved = evaluate(residuals + length * step, pull + length * along)
            if value <= allowed + 1e-4 * length * (slope @ step):
                break
            if (length := length / 2) < _SHORTEST:
                return theta
        residuals, pull, theta = residuals + length * step, pull + length * along, moved
        if length == 1 and (are_free(theta, costs) == free).all() and (np.sign(theta) == signs).all():
            break  # the equation is linear between such changes, so that step solved it
    return theta
