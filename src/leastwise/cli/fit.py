"""`leastwise fit`."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Parameter

from leastwise.api import fit as api
from leastwise.api.model import Model
from leastwise.cli.inputs import (
    ReadFlags,
    RowFlags,
    Words,
    files_and_formulas,
    one_formula,
    refuse_overwriting,
)
from leastwise.cli.output import OutputFlags, print_model
from leastwise.cli.penalty_flags import PenaltyFlags
from leastwise.cli.solver_flags import SolverFlags
from leastwise.errors import LeastwiseError, import_extra, quoted
from leastwise.sources.files.file_source import FileSource


def fit(
    *words: Annotated[Words, Parameter(name="FILE... FORMULA")],
    target: str | None = None,
    by: list[str] | None = None,
    save: str | None = None,
    report: str | None = None,
    plot: str | None = None,
    scheduler: str | None = None,
    rows: RowFlags | None = None,
    solver: SolverFlags | None = None,
    penalty: PenaltyFlags | None = None,
    output: OutputFlags | None = None,
    reading: ReadFlags = None,
) -> None:
    """Fit a model and print its summary.

    Args:
        words: Files or globs (- is standard input), and a formula such as "log(price) ~ size + city".
            LIBSVM files take no formula.
        target: Fit this column on all the others, in place of a formula.
        by: Fit one model for each value of this column.
        save: Write the model to this JSON file.
        report: Write an HTML report to this file.
        plot: Write a picture of the fit, or of the descent, to this .png, .svg or .pdf file.
        scheduler: The address of a Dask scheduler, whose workers then read the files.
    """
    files, formulas = files_and_formulas(words, target)
    source, output = FileSource(files, reading), output or OutputFlags()
    refuse_overwriting(source.paths, save, report, plot)
    if report or plot:
        from leastwise.api.seeing import check_names

        check_names(report, plot)
    options = (rows or RowFlags()).keywords(source)
    if by:
        from leastwise.cli.groups import fit_by

        if report or plot or solver or penalty or scheduler:
            raise LeastwiseError(
                "--by fits plain least squares on this machine, with no report or plot. Drop those flags."
            )
        fit_by(one_formula(formulas), source, by, options, output, save)
        return
    solver, penalty = solver or SolverFlags(), penalty or PenaltyFlags()
    options |= {"solver": solver.chosen(), "penalty": penalty.chosen(solver.seed)}
    if formulas:
        with _client(scheduler) as client:
            model, data = api.fit(one_formula(formulas), source, client=client, **options), [source]
    else:
        from leastwise.cli.sparse_files import training_rows

        *data, provenance = training_rows(files)
        if scheduler:
            raise LeastwiseError("LIBSVM files are read on this machine. Leave out --scheduler.")
        model = replace(api.fit(*data, **options), provenance=provenance)
    if not isinstance(model, Model):
        raise LeastwiseError("The shell fits one target at a time. Run it once for each.")
    if save:
        model.save(save)
    if report:
        model.report(report, *data)
    if plot:
        from leastwise.api.seeing import save_plot

        save_plot(model, plot, *data)
    print_model(model, output)


def _client(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    connect = import_extra("distributed", "dask").Client
    try:
        return connect(address, timeout=10)  # type: ignore[no-any-return]
    except (OSError, ValueError) as error:
        raise LeastwiseError(f"Cannot reach a Dask scheduler at {quoted(address)}: {error}") from None
