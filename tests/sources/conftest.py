import pytest

from leastwise.sources.files import blocks, file_source


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a synthetic file in the working folder, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write(contents, name="t.csv"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few hundred rows stream as a large file does."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1024)
    monkeypatch.setattr(file_source, "KEPT_CELLS", 0)
