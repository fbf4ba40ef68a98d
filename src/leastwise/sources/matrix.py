"""Arrays X and y, read in place."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.device import RUN_CELLS, namespace, on_device, to_host
from leastwise.kernels.gram import BLAS_COLUMNS, CHUNK_ROWS, chunks
from leastwise.sources.batch import Batch, Kind, Request
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.source import SAMPLE_ROWS, Part, Source

_LEAST_CELLS = 2**20  # smaller batches do not repay a thread
_THREADED_WORK = 3e6  # about a millisecond; starting threads takes a third of that
_MOST_CELLS = 2**22
_CONVERTED_CELLS = 2**20  # a batch that must be converted to floats is a copy, so it stays small


class MatrixSource(Source):
    """Its columns are whole arrays: "X" (dense, or sparse in CSR form), and "y" and "weights" if given."""

    name = "X"
    in_memory = True

    def __init__(self, arrays: dict[str, Any]) -> None:
        self.arrays = arrays
        self.X = arrays["X"]
        check_lengths(arrays)
        self.on_device = on_device(self.X) and str(self.X.device) != "cpu"
        if on_device(self.X) and not self.on_device:
            self.arrays = {name: to_host(values) for name, values in arrays.items()}
            self.X = self.arrays["X"]
        self.sparse = not (isinstance(self.X, np.ndarray) or self.on_device)
        if self.X.shape[1] > BLAS_COLUMNS or self.on_device:
            self.threads = 1  # BLAS, or the device, brings its own

    @property
    def kinds(self) -> Mapping[str, Kind]:
        return dict.fromkeys(self.arrays, "number")

    @property
    def rows(self) -> int:
        return int(self.X.shape[0])

    def parts(self, request: Request) -> Iterator[Part]:
        """An even number of equal batches, set by the shape alone, each long enough to outweigh a merge."""
        columns = self.X.shape[1] + 1
        if self.on_device:
            step = (RUN_CELLS // columns // CHUNK_ROWS + 1) * CHUNK_ROWS
            return (partial(self._batch, rows) for rows in chunks(self.rows, step))
        cells = self.X.nnz + self.rows if self.sparse else self.rows * columns
        floats = self.X.dtype in (np.float64, np.float32)
        most = _MOST_CELLS if floats else _CONVERTED_CELLS
        count = max(
            min(cells // _LEAST_CELLS, self.rows // (12 * columns), 16), cells // max(most, 12 * columns**2)
        )
        if cells * (1 + columns / 24) > _THREADED_WORK and self.threads != 1 and self.rows > columns:
            count = max(count + count % 2, 2)
        return (partial(self._batch, rows) for rows in chunks(self.rows, -(-self.rows // max(count, 1)) or 1))

    def sample(self, request: Request) -> Batch:
        stride = max(self.rows * 8 // SAMPLE_ROWS, 1) | 1
        batch = self._batch(slice(0, self.rows, stride))
        batch.stride = stride
        return batch

    def whole(self, request: Request) -> Batch:
        return Batch(self.arrays, self.rows)

    def _batch(self, rows: slice) -> Batch:
        columns = {name: run_of(values, rows) for name, values in self.arrays.items()}
        return Batch(columns, columns["X"].shape[0], done=rows.stop / (self.rows or 1))


def run_of(values: Any, rows: slice) -> Any:
    """A view of some rows. SciPy would copy them."""
    if isinstance(values, np.ndarray) or on_device(values):
        return values[rows, ...]
    if rows.step not in (None, 1):
        return values[rows]
    starts = values.indptr[rows.start : rows.stop + 1]
    run = type(values)((len(starts) - 1, values.shape[1]), dtype=values.dtype)
    run.data, run.indices = values.data[starts[0] : starts[-1]], values.indices[starts[0] : starts[-1]]
    run.indptr = starts - starts[0]
    return run


def matrix_source(arrays: dict[str, Any]) -> Source:
    """The arrays have been through `as_numbers`."""
    if type(arrays["X"]) is not np.ndarray and library_of(arrays["X"]) == "dask":
        from leastwise.sources.dask_collections import array_source

        return array_source(arrays)
    return MatrixSource(
        {
            name: a if type(a) is np.ndarray or library_of(a) != "dask" else np.asarray(a)
            for name, a in arrays.items()
        }
    )


def check_lengths(arrays: Mapping[str, Any]) -> None:
    rows, columns = arrays["X"].shape
    for name, values in arrays.items():
        if values.shape[0] != rows:
            raise LeastwiseError(
                f"X has {rows:,} rows, but {name} has {values.shape[0]:,}. Give one row of X for each value "
                f"of {name}{'; X may need transposing' if values.shape[0] == columns else ''}."
            )


def is_sparse(values: object) -> bool:
    return library_of(values) == "scipy"


def as_numbers(name: str, values: Any, dimensions: int = 2) -> Any:
    """An array of real numbers, not copied if it is one already. A vector becomes a matrix of one column."""
    array = values
    if type(values) is not np.ndarray:
        if on_device(values):
            if library_of(values) == "torch":
                if "sparse" in str(values.layout):
                    raise LeastwiseError(f"{name} is a sparse tensor. Pass a SciPy sparse matrix instead.")
                values = values.detach()
            if namespace(values).isdtype(values.dtype, "complex floating"):
                raise LeastwiseError(
                    f"{name} holds {values.dtype}, not real numbers. Fit one part at a time."
                )
            return _shaped(name, values, dimensions)
        if library_of(values) == "dask":
            from leastwise.sources.dask_source import as_dask_array

            return _shaped(name, as_dask_array(values), dimensions)
        if is_sparse(values):
            return (
                values.tocsr()
                if name == "X" and values.ndim == 2
                else as_numbers(name, values.toarray(), dimensions)
            )
        try:
            if isinstance(values, np.ma.MaskedArray):
                values = np.ma.filled(values.astype(np.float64), np.nan)
            elif library_of(values) == "pandas" and np.asarray(values).dtype.kind == "O":
                values = values.to_numpy(object, na_value=None)
            array = np.asarray(values)
        except (ValueError, TypeError) as error:
            raise LeastwiseError(
                f"{name} is not a table of numbers with rows of one length ({error})."
            ) from None
    if array.dtype.kind == "O":
        try:
            array = array.astype(np.float64)
        except (ValueError, TypeError, OverflowError) as error:
            raise LeastwiseError(
                f"{name} is not all numbers ({error}). For text, pass a frame or a formula."
            ) from None
    if array.dtype.kind not in "fiub":
        example = f", such as {quoted(array.flat[0])}" if array.size else ""
        raise LeastwiseError(
            f"{name} holds {array.dtype}{example}, not real numbers. For text or dates, pass a frame or a "
            "formula."
        )
    return _shaped(name, array, dimensions)


def _shaped(name: str, array: Any, dimensions: int) -> Any:
    if array.ndim == 1 and dimensions == 2:
        return array[:, None]
    if array.ndim == 2 and dimensions == 1 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != dimensions:
        raise LeastwiseError(f"{name} has shape {array.shape}. Give one row for each example.")
    return array


def feature_name(index: int) -> str:
    return f"x{index + 1}"
