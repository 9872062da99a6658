import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from skcpm.datasets import _feed_faces, fetch_feed_faces

NAME = "sub-01_task-expressive_ratings.tsv"
MADE_UP = b"""\
\trep\tsession\ttrial_type\trating_type\trating
x\t1\t2\tid-9_AU12-100_AU4-33\temotion\tBlij
x\t1\t2\tid-1_AU4-66\temotion\tGeen van allen
x\t1\t2\tid-1_AU4-66\tvalence\t-0.12345
x\t1\t2\tid-9_AU12-100_AU4-33\tvalence\t0.5
x\t1\t2\tid-9_AU12-100_AU4-33\tarousal\t
x\t1\t2\tid-1_AU4-66\tarousal\t1
"""


@pytest.fixture
def serve(monkeypatch):
    """Serve a folder on loopback; returns its address and the requests it got."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers, requests = [], []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    def start(folder):
        server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(folder)))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}", requests

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def mirror(serve, tmp_path, monkeypatch):
    """A one-rater study: a function that fetches it, and the requests made."""
    hashes = {"01": hashlib.sha256(MADE_UP).hexdigest()}
    monkeypatch.setattr(_feed_faces, "_SHA256_OF_SUBJECT", hashes)
    (tmp_path / NAME).write_bytes(MADE_UP)
    url, requests = serve(tmp_path)
    return partial(
        fetch_feed_faces, data_home=tmp_path / "home", base_url=url
    ), requests


def test_the_authors_files_give_the_published_tables(real_data, serve, tmp_path):
    folder = real_data / "feed_faces"
    url, _ = serve(folder / "original")
    faces = fetch_feed_faces(data_home=tmp_path, base_url=url)
    ratings, items = (pd.read_csv(folder / f"{n}.csv") for n in ("ratings", "items"))
    pd.testing.assert_frame_equal(faces.ratings, ratings)
    pd.testing.assert_frame_equal(faces.item_features, items)
    features = items.set_index("item").loc[ratings["item"], "AU1":]
    np.testing.assert_array_equal(faces.data[faces.feature_names], features)
    assert list(faces.target) == list(ratings["rating"])


def test_answers_are_translated_and_joined_by_stimulus(mirror):
    faces = mirror[0]()
    assert list(faces.data) == ["rater", "item", "AU4", "AU12"]
    assert faces.data.to_numpy().tolist() == [
        ["r001", "s002", 0.333, 1.0],
        ["r001", "s001", 0.667, 0.0],
    ]
    assert list(faces.target) == ["happiness", "none"]
    np.testing.assert_array_equal(
        faces.ratings[["session", "item_set", "valence", "arousal"]],
        [[1, 2, 0.5, np.nan], [1, 2, -0.123, 1]],
    )
    assert "Lukas Snoek" in faces.DESCR


def test_a_second_call_uses_the_cache(mirror):
    fetch, requests = mirror
    fetch()
    fetch()
    fetch(download_if_missing=False)
    assert requests == [f"/{NAME}"]


def test_a_damaged_cache_is_fetched_again(mirror, tmp_path):
    fetch, requests = mirror
    fetch()
    (tmp_path / "home" / "feed_faces" / NAME).write_bytes(MADE_UP[:80])
    with pytest.raises(OSError, match="missing or damaged"):
        fetch(download_if_missing=False)
    assert len(fetch().target) == 2
    assert len(requests) == 2


def test_a_changed_file_is_refused_and_not_kept(mirror, tmp_path):
    (tmp_path / NAME).write_bytes(MADE_UP.replace(b"Blij", b"Boos"))
    with pytest.raises(OSError, match="SHA256"):
        mirror[0]()
    assert not list((tmp_path / "home" / "feed_faces").iterdir())


def test_a_failed_download_says_where_to_put_the_file(mirror, tmp_path):
    (tmp_path / NAME).unlink()
    with pytest.raises(OSError, match=r"(?s)404.*copy the file into .*feed_faces"):
        mirror[0]()


def test_the_environment_can_name_the_cache(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("SKCPM_DATA", str(tmp_path / "elsewhere"))
    mirror[0](data_home=None)
    assert (tmp_path / "elsewhere" / "feed_faces" / NAME).read_bytes() == MADE_UP
