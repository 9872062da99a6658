import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skcpm._features.text import _pieces, embed

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize(
    "text", ["One two. Three four five! " * 40, "word " * 200, "字" * 500, "", "short"]
)
def test_the_pieces_fit_the_window_and_make_up_the_text(text):
    pieces = [piece for piece, _ in _pieces(text, len, 60)]
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= 60
    assert " " not in text or all(piece.endswith(" ") for piece in pieces)


def test_the_end_of_a_long_text_counts_and_a_short_text_is_unchanged():
    package = pytest.importorskip("sentence_transformers")
    try:
        model = package.SentenceTransformer(MINILM)
    except Exception as error:  # No network, in any of its forms.
        pytest.skip(f"{MINILM} is neither cached nor reachable: {error}")
    opening = "The meeting began at nine and the minutes were read. " * 30
    ends = ["The cat chased a mouse. ", "Share prices fell sharply. "]
    texts = pd.Series([*ends, *(opening + end * 20 for end in ends)], name="text")
    vectors = embed([texts], MINILM, progress=False).to_numpy()
    assert_allclose(vectors[:2], model.encode(ends), atol=1e-5)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert ((vectors[2] - vectors[3]) @ vectors[:2].T * [1, -1] > 0.1).all()
