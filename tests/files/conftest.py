import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, with no line end translated."""

    def write(content, name="ratings.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
