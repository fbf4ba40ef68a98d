"""Coordinate descent on ½‖y − Xθ‖² + strength · Σ (l1·|θ| + l2·θ²/2), within bounds, for columns of norm 1.

Sweeps find which coefficients are free, and Newton steps on those finish the job, so correlated columns cost
little more than independent ones. Small jobs run this file as it stands; `coordinates_compiled` compiles it.
`costs` has the rows l1, l2, lower and upper, and `pull` is Xᵀ(y − Xθ).
"""

import math

from leastwise.arrays import Floats, Ints

DAMPING = 1e-12  # keeps the factor of dependent columns finite; the step then runs along them to a zero
ROUNDING = 2e-15


def add_row(target: Floats, amount: float, matrix: Floats, row: int, start: int, stop: int) -> None:
    target[start:stop] += amount * matrix[row, start:stop]


def dot_row(vector: Floats, matrix: Floats, row: int, start: int, stop: int) -> float:
    return float(vector[start:stop] @ matrix[row, start:stop])


def add_and_dot(vector: Floats, amount: float, matrix: Floats, added: int, row: int) -> float:
    add_row(vector, amount, matrix, added, 0, len(vector))
    return dot_row(vector, matrix, row, 0, len(vector))


def best_value(aim: float, costs: Floats, j: int, strength: float) -> float:
    """Soft thresholding: the best θ_j with the others held, where `aim` would be best with no penalty."""
    size = max(abs(aim) - strength * costs[0, j], 0.0) / (1 + strength * costs[1, j])
    return min(max(size if aim > 0 else 0.0 - size, costs[2, j]), costs[3, j])  # type: ignore[no-any-return]


def certify(
    theta: Floats, pull: Floats, costs: Floats, strength: float, rss: float, total: float, tolerance: float
) -> tuple[float, bool]:
    """The duality gap, and whether both it and the move that any coordinate wants are within the tolerance.

    The dual point is the residual, shrunk until it is feasible. Each coordinate adds its Fenchel-Young gap.
    """
    shrink, worst, size = 1.0, 0.0, math.sqrt(total)
    for j in range(len(theta)):
        l1, side = strength * costs[0, j], costs[3, j] if pull[j] > 0 else costs[2, j]
        if l1 > 0 and costs[1, j] == 0 and abs(side) == math.inf and abs(pull[j]) * shrink > l1:
            shrink = l1 / abs(pull[j])
        worst = max(worst, abs(best_value(theta[j] + pull[j], costs, j, strength) - theta[j]))
        size += abs(theta[j])
    gap = (1 - shrink) ** 2 * max(rss, 0.0) / 2
    for j in range(len(theta)):
        l1, l2, dual = strength * costs[0, j], strength * costs[1, j], shrink * pull[j]
        excess, at = abs(dual) - l1, 0.0
        if excess > 0:
            at = math.copysign(excess / l2 if excess < l2 * 1e150 else math.inf, dual)
        at = min(max(at, costs[2, j]), costs[3, j])
        if abs(at) == math.inf:  # unpenalised and unbounded: what a step on it alone would gain
            gap += excess * excess / 2 + l1 * abs(theta[j]) - math.copysign(l1, dual) * theta[j]
        else:
            gap += l1 * (abs(theta[j]) - abs(at)) + (l2 * (theta[j] + at) / 2 - dual) * (theta[j] - at)
    close = gap <= tolerance * total and worst <= tolerance * math.sqrt(total)
    return max(gap, 0.0), close or worst <= ROUNDING * size


def is_free(theta: Floats, costs: Floats, j: int) -> bool:
    return bool((theta[j] != 0 or costs[0, j] == 0) and costs[2, j] < theta[j] < costs[3, j])


def refresh(gram: Floats, cross: Floats, theta: Floats, pull: Floats) -> None:
    for j in range(len(theta)):
        pull[j] = cross[j]
    for j in range(len(theta)):
        if theta[j] != 0:
            add_row(pull, -theta[j], gram, j, 0, len(theta))


def solve_lower(factor: Floats, vector: Floats, size: int) -> None:
    for k in range(size):
        vector[k] /= factor[k, k]
        add_row(vector, -vector[k], factor, k, k + 1, size)


def solve_factored(lower: Floats, vectors: Floats) -> None:
    """Each row v becomes (L·Lᵀ)⁻¹v. NumPy has no triangular solve, and SciPy's brings a second BLAS."""
    for vector in vectors:
        for k in range(len(lower)):
            vector[k] = (vector[k] - dot_row(vector, lower, k, 0, k)) / lower[k, k]
        for k in range(len(lower) - 1, -1, -1):
            vector[k] /= lower[k, k]
            add_row(vector, -vector[k], lower, k, 0, k)


def rotate(factor: Floats, spare: Floats, row: int, stop: int, cosine: float, sine: float) -> None:
    """Mix a row with the spare one, and move it up and to the left."""
    factor[row - 1, row - 1 : stop - 1] = cosine * factor[row, row:stop] + sine * spare[row:stop]
    spare[row:stop] = cosine * spare[row:stop] - sine * factor[row, row:stop]


def remove(factor: Floats, members: Ints, spare: Floats, k: int) -> None:
    """Take out the k-th column of an upper Cholesky factor. `members` lists its columns, then their count."""
    size = members[-1]
    for i in range(k, size):
        spare[i] = factor[k, i]
    for row in range(k):
        for i in range(k, size - 1):
            factor[row, i] = factor[row, i + 1]
    for row in range(k + 1, size):
        norm = math.sqrt(factor[row, row] ** 2 + spare[row] ** 2)
        rotate(factor, spare, row, size, factor[row, row] / norm, spare[row] / norm)
        members[row - 1] = members[row]
    members[-1] = size - 1


def factor_free(
    gram: Floats, costs: Floats, strength: float, theta: Floats, factor: Floats, members: Ints, work: Floats
) -> None:
    """Bring the factor up to date with the free coefficients, a column at a time."""
    spare, listed = work[1], work[2]
    for j in range(len(theta)):
        listed[j] = 0.0
    for k in range(members[-1] - 1, -1, -1):
        listed[members[k]] = 1.0
        if not is_free(theta, costs, members[k]):
            remove(factor, members, spare, k)
    for j in range(len(theta)):
        if listed[j] == 0 and is_free(theta, costs, j):
            size, pivot = members[-1], 1 + DAMPING + strength * costs[1, j]
            for k in range(size):
                spare[k] = gram[j, members[k]]
            solve_lower(factor, spare, size)
            for k in range(size):
                factor[k, size] = spare[k]
                pivot -= spare[k] ** 2
            factor[size, size] = math.sqrt(max(pivot, DAMPING))
            members[size], members[-1] = j, size + 1


def newton(
    costs: Floats, strength: float, theta: Floats, factor: Floats, members: Ints, work: Floats
) -> None:
    """Minimise over the free coefficients. One that reaches zero or a bound on the way is left there."""
    pull, step, slope = work[0], work[1], work[2]
    for k in range(members[-1]):
        j = members[k]
        slope[j] = pull[j] - strength * (math.copysign(costs[0, j], theta[j]) + costs[1, j] * theta[j])
    while members[-1]:
        size = members[-1]
        for k in range(size):
            step[k] = slope[members[k]]
        solve_lower(factor, step, size)
        length, blocker, stop = 1.0, -1, 0.0
        for k in range(size - 1, -1, -1):
            step[k] = (step[k] - dot_row(step, factor, k, k + 1, size)) / factor[k, k]
            j = members[k]
            edge = costs[3, j] if step[k] > 0 else costs[2, j]
            if costs[0, j] > 0 and (theta[j] > 0) != (step[k] > 0):
                edge = min(edge, 0.0) if step[k] > 0 else max(edge, 0.0)
            if abs(edge - theta[j]) < length * abs(step[k]):
                length, blocker, stop = abs((edge - theta[j]) / step[k]), k, edge
        for k in range(size):
            j = members[k]
            theta[j] = min(max(theta[j] + length * step[k], costs[2, j]), costs[3, j])
            slope[j] *= 1 - length
        if blocker < 0:
            return
        theta[members[blocker]] = stop
        remove(factor, members, step, blocker)


def descend_gram(
    gram: Floats,
    cross: Floats,
    costs: Floats,
    strengths: Floats,
    limits: tuple[float, float, int, int],
    theta: Floats,
    factor: Floats,
    members: Ints,
    work: Floats,
    found: Floats,
    notes: Floats,
) -> None:
    """Solve at each strength in turn, from `theta`. `notes` gets each one's gap, iterations and success.

    A Newton step is taken once the sweeps have cost as much as it would. Up to `polished` free coefficients,
    one is always taken, as a small gap leaves the weak directions of correlated columns unsettled.
    """
    total, tolerance, most, polished = limits
    n, pull, curved = len(theta), work[0], False
    for j in range(n):
        curved = curved or costs[1, j] > 0
    refresh(gram, cross, theta, pull)
    for at in range(len(strengths)):
        strength, spent, iterations, stepped, swept = strengths[at], 0.0, 0, False, False
        if curved and strength > 0:
            members[-1] = 0  # the factor holds the last strength
        while True:
            rss, free = total, 0
            for j in range(n):
                rss -= theta[j] * (cross[j] + pull[j])
                free += is_free(theta, costs, j)
            gap, done = certify(theta, pull, costs, strength, rss, total, tolerance)
            if (done and (stepped or not 0 < free <= polished)) or iterations >= most:
                break
            price = abs(float(free) ** 3 - float(members[-1]) ** 3) / 6
            if done or (swept and spent >= price) or (not iterations and members[-1] > 0):
                factor_free(gram, costs, strength, theta, factor, members, work)
                newton(costs, strength, theta, factor, members, work)
                refresh(gram, cross, theta, pull)
                spent, stepped, swept = 0.0, True, False
            else:
                swept = True
                for j in range(n):
                    value = best_value(theta[j] + pull[j], costs, j, strength)
                    spent += 60
                    if value != theta[j]:
                        add_row(pull, theta[j] - value, gram, j, 0, n)
                        theta[j], spent = value, spent + n
            iterations += 1
        for j in range(n):
            found[at, j] = theta[j]
        notes[at, 0], notes[at, 1], notes[at, 2] = gap, iterations, done


def sweep_dense(lines: Floats, costs: Floats, strength: float, residuals: Floats, iterates: Floats) -> None:
    """Sweeps that never form a Gram matrix: each row of `iterates` follows from the one before.

    A column's move reaches the residuals while the next column is being read, which hides that wait.
    """
    owed, last, m = 0.0, 0, len(residuals)
    for sweep in range(1, len(iterates)):
        for j in range(len(lines)):
            pull = (
                add_and_dot(residuals, owed, lines, last, j) if owed else dot_row(residuals, lines, j, 0, m)
            )
            iterates[sweep, j] = best_value(iterates[sweep - 1, j] + pull, costs, j, strength)
            owed, last = iterates[sweep - 1, j] - iterates[sweep, j], j
    if owed:
        add_row(residuals, owed, lines, last, 0, m)


def sweep_sparse(
    lines: tuple[Ints, Ints, Floats],
    means: Floats,
    costs: Floats,
    strength: float,
    residuals: Floats,
    iterates: Floats,
) -> None:
    """The same for compressed columns. Neither they nor the residuals are centred: `means` makes that up."""
    (starts, rows, values), drift = lines, 0.0
    for j in range(len(means)):
        drift += means[j] * iterates[0, j]
    for sweep in range(1, len(iterates)):
        for j in range(len(means)):
            old, pull = iterates[sweep - 1, j], means[j] * drift
            for i in range(starts[j], starts[j + 1]):
                pull += values[i] * residuals[rows[i]]
            new = iterates[sweep, j] = best_value(old + pull, costs, j, strength)
            if new != old:
                drift += (new - old) * means[j]
                for i in range(starts[j], starts[j + 1]):
                    residuals[rows[i]] += (old - new) * values[i]
