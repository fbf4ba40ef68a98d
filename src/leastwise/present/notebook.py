"""A model in a notebook. It sets no colours, so the notebook's theme holds."""

from collections.abc import Iterable
from html import escape

from leastwise.model.result import Result
from leastwise.present.notes import notes
from leastwise.present.summary import coefficient_cells, facts, title


def notebook_html(result: Result) -> str:
    cells, folded = coefficient_cells(result)
    body = "".join(_row("td", row) for row in zip(*cells.values(), strict=True))
    said = "".join(f"<li>{_text(note)}</li>" for note in notes(result))
    return (
        '<div class="leastwise tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{_text(title(result))}</strong></p>"
        '<table style="font-variant-numeric:tabular-nums;margin-left:0">'
        f"<thead>{_row('th', cells)}</thead><tbody>{body}</tbody></table>"
        f'<p style="font-size:90%">{"<br>".join(map(_text, folded + facts(result)))}</p>'
        f"{f'<ul>{said}</ul>' if said else ''}</div>"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    each = (
        f'<{tag} style="text-align:{"right" if column else "left"}">{_text(cell)}</{tag}>'
        for column, cell in enumerate(cells)
    )
    return f"<tr>{''.join(each)}</tr>"


def _text(text: str) -> str:
    """MathJax pairs no dollar signs across elements, in the notebooks that overlook the classes above."""
    return escape(text).replace("$", "<span>$</span>")
