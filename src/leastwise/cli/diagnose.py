"""`leastwise diagnose`."""

from typing import Annotated

from cyclopts import Parameter

from leastwise.api.predicting import observed
from leastwise.cli.beside import beside, with_originals
from leastwise.cli.inputs import ReadFlags, Switch, Words, files_and_formulas
from leastwise.cli.output import print_json, records, table_text
from leastwise.cli.show import load_model
from leastwise.model.diagnose import influence
from leastwise.present.write_table import write_table


def diagnose(
    model: str,
    /,
    *files: Words,
    output: Annotated[str | None, Parameter(name=("--output", "-o"))] = None,
    json: Switch = False,
    reading: ReadFlags = None,
) -> None:
    """Print tests on the residuals, and write each row's residual, leverage and influence.

    Args:
        model: A file that --save wrote.
        files: The files that it was fitted on.
        output: A .csv, .tsv, .csv.gz or .parquet file for the rows, or - for standard output.
        json: Print the tests as JSON.
    """
    fitted = load_model(model)
    source = with_originals(files_and_formulas(files)[0], reading, fitted.provenance.na, model, output)
    if output is not None:
        frames = observed(
            fitted, source, None, None, lambda rows: beside(rows.block.batch, influence(fitted, rows))
        )
        write_table(frames, output)
    if output != "-":
        tests = fitted.residual_tests(source).to_dict(as_series=False)
        print_json({"tests": records(tests)}) if json else print(table_text(tests))
