"""Arrays on a GPU: our fit with standard errors, the peers' without."""

import shutil
from functools import partial

import leastwise as lw
from benchmarks.job import Job

SHAPES = {(20_000_000, 100): 2, (50_000_000, 5): None, (500_000, 1000): None, (100_000, 20): None}


def ours(X, y):
    model = lw.fit(X, y, intercept=False)
    model.stderr  # noqa: B018  it is computed when first read
    return model.coef


def jobs(folder):
    """None without a GPU. No fit has an intercept, for which the peers would need a copy of X."""
    if not shutil.which("nvidia-smi"):
        return
    import cupy
    import torch

    peers = {
        torch: lambda X, y: torch.linalg.lstsq(X, y[:, None]).solution.cpu().numpy(),
        cupy: lambda X, y: cupy.linalg.lstsq(X, y, rcond=None)[0].get(),
    }
    for (rows, columns), target in SHAPES.items():
        torch.manual_seed(columns)
        X = torch.randn(rows, columns, dtype=torch.float64, device="cuda")
        y = X @ torch.randn_like(X[0]) + torch.randn_like(X[:, 0])
        for variant in ("", ", ill-conditioned") if target else ("",):
            if variant:
                X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
            torch.cuda.synchronize()
            for library, peer in peers.items():
                arrays, name = (library.asarray(X), library.asarray(y)), library.__name__
                yield Job(
                    f"{rows:,} × {columns:,}{variant}, {name}",
                    partial(ours, *arrays),
                    {f"{name}.linalg.lstsq": partial(peer, *arrays)},
                    None if variant else target,
                    note=torch.cuda.get_device_name,
                )
                torch.cuda.empty_cache()
                cupy.get_default_memory_pool().free_all_blocks()
