"""`leastwise report`."""

from leastwise.cli.inputs import Output, ReadFlags, Words, only_files, refuse_overwriting
from leastwise.cli.saved_models import load_model
from leastwise.cli.sparse_files import new_rows
from leastwise.errors import LeastwiseError
from leastwise.sources.files.file_source import FileSource


def report(model: str, /, *files: Words, output: Output = None, reading: ReadFlags = None) -> None:
    """Write the HTML report of a saved model.

    Args:
        model: A file that --save wrote.
        files: The rows to plot and check: those that it was fitted on, or new ones. They may be left out.
        output: The .html file to write.
    """
    if output is None:
        raise LeastwiseError("Name the page to write, as in -o report.html.")
    fitted, source = load_model(model), FileSource(only_files(files), reading) if files else None
    refuse_overwriting([model, *(source.paths if source else ())], output)
    data, y = (new_rows(fitted, files) if files else None) or (source, None)
    fitted.report(output, data, y)
