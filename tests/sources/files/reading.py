"""Sources as plain lists, to compare with what a file was written from."""

import csv
import io
from datetime import datetime, timedelta

import pytest

from leastwise.errors import LeastwiseError
from leastwise.sources.batch import Labels
from leastwise.sources.files.read import read


def columns_of(source, request=None):
    """Every column as a list, with None where a value is missing."""
    request = dict(source.kinds) if request is None else request
    found = {name: [] for name in request}
    for batch in source.map(request, lambda batch: batch):
        for name, column in batch.columns.items():
            if isinstance(column, Labels):
                found[name] += [None if code < 0 else column.levels[code] for code in column.codes]
            else:
                found[name] += [None if value != value else value for value in column.values.tolist()]
            assert len(found[name]) == batch.start + batch.rows
    return found


def load(path, **options):
    return columns_of(read(path, **options))


def notes(path, **options):
    source = read(path, **options)
    columns_of(source)
    return "; ".join(source.assumptions())


def refusal(path, **options):
    with pytest.raises(LeastwiseError) as caught:
        load(path, **options)
    return str(caught.value)


def delimited(rows, sep=",", end="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end, **dialect).writerows(rows)
    return text.getvalue()


def one_column(cells, sep=","):
    """The cells as column x, beside a column k that says nothing about their style."""
    return delimited([("k", "x"), *((n * n + 7, cell) for n, cell in enumerate(cells))], sep)


def day(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)) / timedelta(days=1)
