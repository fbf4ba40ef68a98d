"""Arrays on a GPU: our fit with standard errors, the peers' without."""

import shutil
from functools import partial

import leastwise as lw
from benchmarks.job import Job

SHAPES = {
    (20_000_000, 100): 2,
    (2_000_000, 100): 2,
    (50_000_000, 5): None,
    (200_000, 1000): None,
    (100_000, 20): None,
}


def ours(X, y):
    model = lw.fit(X, y, intercept=False)
    model.stderr  # noqa: B018  it is computed when first read
    return model.coef


def by_lstsq(library, X, y):
    return library.linalg.lstsq(X, y[:, None], rcond=None)[0].tolist()


def by_qr(library, X, y):
    """The quickest other way: R of [X, y], with no Q."""
    found = library.linalg.qr(library.column_stack([X, y]), mode="r")
    R = getattr(found, "R", found)
    return library.linalg.solve(R[:-1, :-1], R[:-1, -1]).tolist()


def job(name, library, X, y, target):
    """cuSOLVER refuses the tallest matrices, so a peer may be left out."""
    X, y, peers, notes = library.asarray(X), library.asarray(y), {}, []
    for function, way in {"lstsq": by_lstsq, "qr": by_qr}.items():
        peer = f"{library.__name__}.linalg.{function}"
        try:
            way(library, X, y)
            peers[peer] = partial(way, library, X, y)
        except RuntimeError as error:
            if "CUSOLVER" not in str(error):
                raise
            notes.append(f"{peer} fails")
    return Job(name, partial(ours, X, y), peers, target, note=partial("; ".join, notes))


def jobs(folder):
    """None without a GPU. No fit has an intercept, for which the peers would need a copy of X."""
    if not shutil.which("nvidia-smi"):
        return
    import cupy
    import torch

    for (rows, columns), target in SHAPES.items():
        torch.manual_seed(columns)
        X = torch.randn(rows, columns, dtype=torch.float64, device="cuda")
        slopes, noise = torch.randn_like(X[0]), torch.randn_like(X[:, 0])
        for variant in ("", ", half the slopes zero", ", ill-conditioned") if target else ("",):
            if "zero" in variant:
                slopes[::2] = 0
            if "ill" in variant:
                X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
            y = X @ slopes + noise
            torch.cuda.synchronize()
            for library in (torch, cupy):
                yield job(f"{rows:,} × {columns:,}{variant}, {library.__name__}", library, X, y, target)
                torch.cuda.empty_cache()
                cupy.get_default_memory_pool().free_all_blocks()
