"""`leastwise show`."""

from leastwise.api.load import load
from leastwise.cli.output import OutputFlags, print_model
from leastwise.cli.saved_models import is_groups, single_model
from leastwise.errors import LeastwiseError


def show(*models: str, output: OutputFlags | None = None) -> None:
    """Print the summary of a saved model, or several side by side.

    Args:
        models: Files that --save wrote.
    """
    output, loaded = output or OutputFlags(), [load(path) for path in models]
    if len(loaded) == 1 and is_groups(loaded[0]):
        from leastwise.cli.groups import print_groups

        print_groups(loaded[0], output)
        return
    loaded = [single_model(found, path) for found, path in zip(loaded, models, strict=True)]
    if len(loaded) == 1:
        print_model(loaded[0], output)
        return
    if not loaded or output != OutputFlags(format=output.format):
        raise LeastwiseError(
            "Name one saved model; or several, with no flag but --format, to see them side by side."
        )
    from leastwise.present.export import to_latex, to_markdown

    print((to_latex if output.format == "latex" else to_markdown)(*loaded))
