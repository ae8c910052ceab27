from pathlib import Path

import pytest


@pytest.fixture
def save(tmp_path):
    """save(name, text or bytes, encoding) writes a file exactly as given, and returns its path."""

    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return save


@pytest.fixture
def real_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not beside the checkout")
    return folder
