"""Linear regression for any table, at any size, to every digit.

>>> import leastwise as lw
>>> lw.fit([1, 2, 3], [3, 5, 7]).coef.tolist()
[1.0, 2.0]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leastwise.errors import LeastwiseError as LeastwiseError
from leastwise.errors import LeastwiseWarning as LeastwiseWarning
from leastwise.version import VERSION

if TYPE_CHECKING:
    from leastwise import textbook as textbook
    from leastwise.api.accumulator import Accumulator as Accumulator
    from leastwise.api.compare import compare as compare
    from leastwise.api.fit import fit as fit
    from leastwise.api.groups import fit_groups as fit_groups
    from leastwise.api.load import load as load
    from leastwise.api.model import Model as Model
    from leastwise.api.select import select as select
    from leastwise.api.several import Models as Models
    from leastwise.options.descent import GradientDescent as GradientDescent
    from leastwise.options.penalty import bounded as bounded
    from leastwise.options.penalty import elastic_net as elastic_net
    from leastwise.options.penalty import lasso as lasso
    from leastwise.options.penalty import ridge as ridge
    from leastwise.present.export import to_latex as to_latex
    from leastwise.present.export import to_markdown as to_markdown
    from leastwise.sources.files.read import read as read

__version__ = VERSION

# Each name is imported when it is first used, so that a job loads only the libraries that it needs.
_HOMES = {
    "Accumulator": "api.accumulator",
    "GradientDescent": "options.descent",
    "Model": "api.model",
    "Models": "api.several",
    "bounded": "options.penalty",
    "compare": "api.compare",
    "elastic_net": "options.penalty",
    "fit": "api.fit",
    "fit_groups": "api.groups",
    "lasso": "options.penalty",
    "load": "api.load",
    "read": "sources.files.read",
    "ridge": "options.penalty",
    "select": "api.select",
    "textbook": "textbook",
    "to_latex": "present.export",
    "to_markdown": "present.export",
}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name not in _HOMES:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    module = import_module(f"leastwise.{_HOMES[name]}")
    globals()[name] = module if _HOMES[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return ["LeastwiseError", "LeastwiseWarning", *_HOMES]
