import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.model import saved

HERE = Path(__file__).parent
DATA = pl.read_csv(HERE.parent / "r" / "synthetic.csv")
FORMULA = "log(y) ~ poly(a, 2) + ns(b, df=3) + c * f + I(2 * c) + lump(h, min=40) + gappy + offset(w)"


@pytest.mark.parametrize(
    "options", [{}, {"missing": "fill", "se": "HC2", "weights": "w"}, {"cluster": "firm"}], ids=str
)
def test_a_reload_is_the_same_to_the_bit(options, tmp_path):
    model = lw.fit(FORMULA, DATA, **options)
    model.save(tmp_path / "m.json")
    loaded = lw.load(tmp_path / "m.json")
    assert str(loaded) == str(model)
    for view in (
        lambda m: m.predict_interval(DATA, scale="response"),
        lambda m: m.table(),
        lambda m: m.anova(2),
    ):
        assert view(loaded).equals(view(model))


def test_version_1_still_opens():
    """version-1.json must never be rewritten: it stands for the files that users hold."""
    old, new = lw.load(HERE / "version-1.json"), lw.fit(FORMULA, DATA, missing="fill", cluster="firm")
    assert (old.names, old.notes) == (new.names, new.notes)
    np.testing.assert_allclose(old.stderr, new.stderr, rtol=1e-9)
    np.testing.assert_allclose(
        *(m.predict_interval(DATA, scale="response").to_numpy() for m in (old, new)), rtol=1e-9
    )


def test_a_newer_version_is_named(tmp_path):
    (tmp_path / "m.json").write_text(
        json.dumps(json.loads((HERE / "version-1.json").read_text()) | {"version": 99})
    )
    with pytest.raises(lw.LeastwiseError, match="version 99"):
        lw.load(tmp_path / "m.json")


@given(st.floats(0, 0.999), st.integers(1, 50), st.binary(max_size=4))
def test_damage_is_refused_or_harmless(tmp_path_factory, place, length, patch):
    good, path = (HERE / "version-1.json").read_bytes(), tmp_path_factory.getbasetemp() / "damaged.json"
    at = int(place * len(good))
    path.write_bytes(good[:at] + patch + good[at + length :])
    try:
        model = lw.load(path)
    except lw.LeastwiseError:
        return
    assert model.table().equals(lw.load(HERE / "version-1.json").table())


def test_an_edit_with_a_fresh_checksum_is_refused(tmp_path):
    lw.Accumulator("y ~ a + f").add(DATA).save(path := tmp_path / "sums.json")
    document = json.loads(path.read_text())
    document["content"]["sums"]["tables"].pop()
    saved.save(path, document["format"], document["content"])
    with pytest.raises(lw.LeastwiseError, match="damaged, or has been edited"):
        lw.load(path)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(lw.LeastwiseError, match="No space"):
        lw.fit("y ~ a", DATA).save(tmp_path / "m.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
