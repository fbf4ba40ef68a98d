"""`leastwise diagnose`."""

from leastwise.api.predicting import observed
from leastwise.cli.beside import beside, input_rows, with_originals
from leastwise.cli.inputs import Output, ReadFlags, Switch, Words, only_files
from leastwise.cli.output import print_json, records, table_text
from leastwise.cli.saved_models import load_model
from leastwise.cli.sparse_files import new_rows
from leastwise.model.diagnose import influence
from leastwise.present.write_table import write_table


def diagnose(
    model: str,
    /,
    *files: Words,
    output: Output = None,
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
    fitted, paths = load_model(model), only_files(files)
    table = input_rows(paths, reading, model, output)
    data, y = new_rows(fitted, paths) or (with_originals(table, fitted.provenance, output), None)
    if output is not None:
        frames = observed(
            fitted, data, y, None, lambda rows: beside(rows.block.batch, influence(fitted, rows))
        )
        write_table(frames, output)
    if output == "-":
        return
    tests = fitted.residual_tests(data, y).to_dict(as_series=False)
    if json:
        print_json({"tests": records(tests)})
    else:
        print(table_text(tests))
