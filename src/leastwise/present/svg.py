"""A figure as small inline SVG whose text is text, and whose colours follow the page into dark mode."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from leastwise.present.canvas import DOTS, LINE

_INK, _MUTED = "#000000", "#555555"
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leastwise",
    "font.size": 11,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
}
_THEMED = {
    _INK: "var(--ink)",
    _MUTED: "var(--muted)",
    "#ffffff": "var(--card)",
    LINE: "var(--line)",
    DOTS: "var(--dots)",
}
_CROWD = 50  # points, past which they are written as a few paths and not as an element each
_LAYERS = 24  # one path is painted once where its points overlap, so it takes several to show density
_LOCK = threading.RLock()


@contextmanager
def page_style() -> Iterator[None]:
    """Matplotlib takes these only from its global settings. They are put back afterwards."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _LOCK, matplotlib.rc_context(defaults | _SETTINGS), warnings.catch_warnings():
        # The browser draws the text, so Matplotlib's own fonts need not have it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def inline_svg(figure: Figure, name: str, description: str) -> str:
    """Call it inside `page_style`. `name` must be unique in the page. The figure is used up."""
    figure.set_dpi(72)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # or saving would lay it out again
    crowds = _take_crowds(figure)
    file = io.BytesIO()
    figure.savefig(file, format="svg", transparent=True, dpi=144)
    root = ElementTree.fromstring(file.getvalue())
    for element in list(root.iter()):
        element.extend(crowds.get(element.get("id", ""), ()))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith(("metadata", "style"))]
        element.attrib = dict(_attributes(element, name))
        element.tail, element.text = None, element.text if element.tag in ("text", "tspan") else None
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return ElementTree.tostring(root, encoding="unicode")


def _take_crowds(figure: Figure) -> dict[str, list[ElementTree.Element]]:
    """Hide each large scatter, leave an empty group in its place, and return what to put in that group."""
    crowds: dict[str, list[ElementTree.Element]] = {}
    for axes in figure.axes:
        for scatter in list(axes.collections):
            if not isinstance(scatter, PathCollection) or len(scatter.get_facecolor()) != 1:
                continue
            if len(points := np.asarray(scatter.get_offsets())) < _CROWD:
                continue
            axes.autoscale_view()
            places = (axes.transData.transform(points) * (1, -1) + (0, figure.bbox.height)) * 4
            places = places[np.isfinite(places).all(axis=1)].round().astype(int).tolist()
            colour: Any = scatter.get_facecolor()[0]
            style = (
                f"stroke:{to_hex(colour)};stroke-opacity:{colour[3]:.2f};stroke-linecap:round;"
                f"stroke-width:{4 * scatter.get_sizes()[0] ** 0.5:.1f}"
            )
            group = ElementTree.Element("g", style=style, transform="scale(.25)")
            for layer in range(_LAYERS):
                ElementTree.SubElement(
                    group, "path", d="".join(f"M{x} {y}h0" for x, y in places[layer::_LAYERS])
                )
            crowds[key := f"crowd{len(crowds)}"] = [group]
            scatter.set_visible(False)
            axes.add_artist(Line2D([], [], gid=key, zorder=scatter.get_zorder()))
    return crowds


def _attributes(element: ElementTree.Element, name: str) -> Iterator[tuple[str, str]]:
    """Identifiers get the figure's name, since several figures share a page. Fonts are the page's."""
    for key, value in element.attrib.items():
        key = key.rpartition("}")[2]
        if key == "id":
            if element.tag == "g":
                continue
            value = f"{name}-{value}"
        elif key in ("href", "clip-path"):
            value = value.replace("#", f"#{name}-")
        elif key == "style":
            value = re.sub(r"#[0-9a-f]{6}", lambda found: _THEMED.get(found[0], found[0]), value)
            value = re.sub(r"font-family:[^;]*;? ?", "", value)
            value = re.sub(r"font: [^;]*?([\d.]+px)[^;]*", r"font-size: \1", value)  # in older Matplotlib
        elif key == "d":
            value = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(value.split()))
        yield key, value
