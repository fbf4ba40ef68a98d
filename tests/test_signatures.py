"""Notebooks, editors and mocks read signatures, which evaluates annotations."""

import inspect
import pkgutil
from importlib import import_module

import leastwise as lw


def test_every_annotation_can_be_read():
    read = set()
    for found in pkgutil.walk_packages(lw.__path__, "leastwise."):
        if found.name.endswith("__main__"):
            continue
        for value in vars(import_module(found.name)).values():
            if getattr(value, "__module__", None) != found.name:
                continue
            for member in (value, *(vars(value).values() if inspect.isclass(value) else ())):
                function = member.fget if isinstance(member, property) else member
                if inspect.isfunction(function):
                    inspect.signature(function)
                    read.add(function)
    assert {lw.fit, lw.compare, lw.Model.predict_interval} <= read
