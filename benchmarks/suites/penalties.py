"""Penalties and cross-validation."""

import shutil
import subprocess
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import skglm
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, cross_val_score

import leastwise as lw
from benchmarks.job import Job

GAP = 1e-5  # of the target's variance, which is how scikit-learn's tol is measured too


def synthetic(rows: int, columns: int, real: int, correlation: float = 0.0) -> tuple[Any, Any]:
    """Standardised columns, each pair with the same correlation, of which the first `real` matter."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    if correlation:
        X += (correlation / (1 - correlation)) ** 0.5 * random.standard_normal((rows, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X[:, :real] @ random.standard_normal(real) + real**0.5 * random.standard_normal(rows)
    return X, y - y.mean()


def grid(X: Any, y: Any, span: float) -> Any:
    return abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(1, span, 100)


@contextmanager
def glmnet(folder: Path, code: str, **arrays: Any) -> Iterator[dict[str, Callable[[], Any]]]:
    """A peer that runs `code` in an R session which has the arrays loaded. There is none without R."""
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(glmnet)"], capture_output=True).returncode
    ):
        yield {}
        return
    lines = ["suppressMessages(library(glmnet)); glmnet.control(fdev = 0, devmax = 1)"]
    for name, values in arrays.items():
        values.T.astype(np.float64).tofile(folder / name)
        lines.append(f"{name} <- drop(matrix(readBin('{name}', 'double', {values.size}), {len(values)}))")
    lines.append("input <- file('stdin', 'r'); cat('\\n'); flush(stdout())")
    lines.append(
        f"while (length(readLines(input, 1))) {{ writeBin(as.double({code}), 'answer')"
        "; cat('\\n'); flush(stdout()) }"
    )
    (folder / "peer.R").write_text("invisible({\n" + "\n".join(lines) + "\n})\n")
    pipe = subprocess.PIPE
    with subprocess.Popen(["Rscript", "peer.R"], cwd=folder, stdin=pipe, stdout=pipe, bufsize=0) as session:

        def run() -> Any:
            session.stdin.write(b"\n")
            session.stdout.readline()
            return np.fromfile(folder / "answer")

        session.stdout.readline()
        yield {"glmnet": run}


def tall(folder: Path) -> Iterator[Job]:
    """The peers' folds differ from ours, so the strengths that they choose differ a little."""
    X, y = synthetic(200_000, 100, 20)
    ours = lambda: lw.fit(X, y, penalty=lw.lasso("cv")).coef[1:]  # noqa: E731
    peer = {"LassoCV": lambda: linear_model.LassoCV(cv=10).fit(X, y).coef_}
    yield Job("Lasso by 10-fold CV, 200,000 × 100", ours, peer, 15, 1e-2)
    code = "as.matrix(coef(cv.glmnet(X, y), s = 'lambda.min'))[-1]"
    with glmnet(folder, code, X=X, y=y) as peers:
        if peers:
            yield Job("Lasso by 10-fold CV, 200,000 × 100, against glmnet", ours, peers, 1, 1e-2)
    strengths = np.geomspace(1e-6, 10, 50)

    def ridge(name: str, choice: str, rows: int, target: float | None) -> Job:
        return Job(
            f"Ridge by {name}, 50 strengths, {rows:,} × 100",
            lambda: lw.fit(X[:rows], y[:rows], penalty=lw.ridge(choice, strengths=strengths)).coef[1:],
            {"RidgeCV": lambda: linear_model.RidgeCV(strengths * rows).fit(X[:rows], y[:rows]).coef_},
            target,
            1e-2,
        )

    yield ridge("10-fold CV", "cv", 200_000, 10)
    yield ridge("leave-one-out", "loo", 20_000, None)
    yield Job(
        "Lasso at one strength, 200,000 × 100",
        lambda: lw.fit(X, y, penalty=lw.lasso(0.01)).coef[1:],
        {
            "scikit-learn": lambda: linear_model.Lasso(0.01, tol=GAP, precompute=True).fit(X, y).coef_,
            "skglm": lambda: skglm.Lasso(0.01, tol=GAP).fit(X, y).coef_,
        },
        tolerance=1e-3,
    )
    frame = pl.DataFrame(X).with_columns(y=y)
    sizes = (5, 10, 20, 40, 100)
    formulas = ["y ~ " + " + ".join(frame.columns[:size]) for size in sizes]
    scoring = {"cv": KFold(10), "scoring": "neg_mean_squared_error"}
    yield Job(
        "Five formulas by 10-fold CV, 200,000 × 100",
        lambda: lw.compare(formulas, frame, shuffle=False).sort("parameters")["rmse"].to_numpy(),
        {
            "cross_val_score": lambda: [
                (-cross_val_score(linear_model.Ridge(0), X[:, :size], y, **scoring).mean()) ** 0.5
                for size in sizes
            ]
        },
    )


def wide(folder: Path, correlation: float) -> Iterator[Job]:
    """Each contestant returns its path, and is judged by the cost that it reached."""
    X, y = synthetic(500, 20_000, 30, correlation)
    X, strengths = np.asfortranarray(X), grid(X, y, 0.01)

    def excess(ours: Any, theirs: Any) -> float:
        paths = (np.reshape(path, (len(strengths), -1)) for path in (ours, theirs))
        costs = [
            ((y - path @ X.T) ** 2).mean(axis=1) / 2 + strengths * abs(path).sum(axis=1) for path in paths
        ]
        return float(abs(costs[1] - costs[0]).max() / y.var())

    def by_skglm() -> Any:
        return skglm.Lasso(tol=GAP, fit_intercept=False).path(X, y, strengths)[1].T

    penalty = lw.lasso(strengths[-1], strengths=strengths, tolerance=GAP)
    ours = lambda: lw.fit(X, y, penalty=penalty).solution.path.coef[:, 1:]  # noqa: E731
    peer = {
        "scikit-learn": lambda: linear_model.lasso_path(X, y, alphas=strengths, tol=GAP, max_iter=10**5)[1].T
    }
    shape = "500 × 20,000" + (f", correlation {correlation}" if correlation else "")
    if not correlation:  # with it, scikit-learn takes minutes
        yield Job(f"Lasso path to a gap of 1e-5, {shape}", ours, peer, 2, GAP, excess)
    code = "as.matrix(glmnet(X, y, lambda = strengths)$beta)"
    with glmnet(folder, code, X=X, y=y, strengths=strengths) as peers:
        yield Job(
            f"Lasso path, {shape}, against specialists", ours, peers | {"skglm": by_skglm}, 1, GAP, excess
        )
    yield Job(
        f"Ridge at one strength, {shape}",
        lambda: lw.fit(X, y, penalty=lw.ridge(1.0)).coef[1:],
        {"scikit-learn": lambda: linear_model.Ridge(len(y)).fit(X, y).coef_},
    )


def others() -> Iterator[Job]:
    random = np.random.default_rng(0)
    S = sparse.random_array((50_000, 100_000), density=2e-4, rng=random, format="csc")
    z = S[:, :2000] @ random.standard_normal(2000) + 0.1 * random.standard_normal(50_000)
    strength = grid(S, z, 0.03)[-1]
    yield Job(
        "Sparse lasso, 50,000 × 100,000",
        lambda: lw.fit(S, z, penalty=lw.lasso(strength, standardize=False, tolerance=GAP)).coef[1:],
        {
            "scikit-learn": lambda: linear_model.Lasso(strength, tol=GAP).fit(S, z).coef_,
            "skglm": lambda: skglm.Lasso(strength, tol=GAP * strength).fit(sparse.csc_matrix(S), z).coef_,
        },
        tolerance=1e-3,
    )
    X, y = synthetic(500, 10, 5)
    strengths = grid(X, y, 1e-3)
    yield Job(
        "Lasso by 10-fold CV, 500 × 10",
        lambda: lw.fit(X, y, penalty=lw.lasso(strengths, shuffle=False, standardize=False)).coef[1:],
        {"LassoCV": lambda: linear_model.LassoCV(cv=10, alphas=strengths, tol=GAP).fit(X, y).coef_},
        tolerance=1e-3,
    )
    A, b = synthetic(50_000, 200, 100)
    yield Job(
        "Non-negative least squares, 50,000 × 200",
        lambda: lw.fit(A, b, intercept=False, penalty=lw.bounded(lower=0)).coef,
        {"SciPy": lambda: optimize.nnls(A, b)[0]},
    )


def jobs(folder: Path) -> Iterator[Job]:
    warnings.filterwarnings("ignore", module="skglm")
    yield from tall(folder)
    yield from wide(folder, 0.0)
    yield from wide(folder, 0.5)
    yield from others()
