"""Recognise a column of free text, and turn it into numbers."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from skcpm._checks import import_extra, listed

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, so two
# of their characters count as one.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|\w[^\s{_UNSPACED}]*")
_BREAKS = re.compile(r"[.!?]\s|[\n\u3002]"), re.compile(r"\s")
_MOST_LABELS = 20  # Fewer phrases, if they recur, are the names of categories.
_MOST_NGRAMS = 2**15
_N_COMPONENTS = 256
_MOST_SVD_ROWS = 5000


def is_text(column: pd.Series, n_items: int) -> bool:
    """Tell whether `column` holds many different phrases of three words or more."""
    if not is_string_dtype(column.dtype):
        return False
    values = column.dropna()
    texts = values[[isinstance(value, str) for value in values]].unique()
    if len(texts) < max(2, min(_MOST_LABELS, n_items / 2)):
        return False
    sample = texts[:: -(-len(texts) // 1000)]
    return 3 * sum(map(_is_phrase, sample)) >= len(sample)


def _is_phrase(text: str) -> bool:
    words = _WORD.findall(text)
    # Requiring two that start with a letter rules out dates and lists of numbers.
    return len(words) >= 3 and sum(word[0].isalpha() for word in words) >= 2


def distinct_texts(column: pd.Series) -> tuple[list[str], np.ndarray]:
    """Return the distinct texts, and each row's position among them. Missing is empty."""
    codes, texts = pd.factorize(column.astype(object).where(column.notna(), ""))
    return [str(text) for text in texts], codes


def svd_basis(matrix: sparse.csr_array) -> np.ndarray:
    """Return the directions, as columns, in which the rows of `matrix` vary most."""
    rows = np.random.default_rng(0).permutation(matrix.shape[0])[:_MOST_SVD_ROWS]
    sample = matrix[rows].astype(np.float32)
    n_components = min(_N_COMPONENTS, *sample.shape)
    _, values, basis = randomized_svd(sample, n_components, n_iter=2, random_state=0)
    # Beyond the matrix's rank, directions are rounding errors, which scaling would inflate.
    return np.ascontiguousarray(basis[values > 1e-4 * values[0]].T)


class TextEncoder:
    """TF-IDF of the character 2- to 5-grams within words, and its truncated SVD."""

    name: str | int
    basis: np.ndarray

    def fit_transform(self, column: pd.Series) -> sparse.csr_array:
        """Learn from each distinct text once, and return the TF-IDF of every row."""
        texts, codes = distinct_texts(column)
        self._vectorizer = TfidfVectorizer(
            analyzer="char_wb",
            ngram_range=(2, 5),
            min_df=2 if len(texts) >= 100 else 1,
            max_features=_MOST_NGRAMS,
            sublinear_tf=True,
        )
        tfidf = _compact(self._vectorizer.fit_transform(texts))
        self.name, self.basis = column.name, svd_basis(tfidf)
        return tfidf[codes]

    def transform(self, column: pd.Series) -> sparse.csr_array:
        """Return the TF-IDF of every row; multiply it by `basis` for the SVD."""
        texts, codes = distinct_texts(column)
        return _compact(self._vectorizer.transform(texts))[codes]


def describe_text(model: str, columns: Iterable[str | int]) -> str:
    """Return a report's note on the `columns` that `model` read as text."""
    return (
        f"{model} read {listed(columns)} as free text, by TF-IDF of character n-grams."
    )


def _compact(tfidf: sparse.csr_matrix) -> sparse.csr_array:
    # Sorted, so that later sums round alike after fit_transform and after transform.
    return sparse.csr_array(tfidf, dtype=np.float32).sorted_indices()


def embed(columns: Sequence[pd.Series], name: str, *, progress: bool) -> pd.DataFrame:
    """Embed all of each text with a sentence-transformers model, from a hub or a folder."""
    package = import_extra(
        "sentence_transformers", extra="text", purpose="--text-model"
    )
    if not progress:
        import_module("transformers").logging.disable_progress_bar()
    try:
        model = package.SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot load --text-model {name!r}, which must be a folder or the name of a "
            f"model on the Hugging Face Hub: {' '.join(str(error).split())}"
        ) from error
    frames = []
    for column in columns:
        texts, codes = distinct_texts(column)
        vectors = _embed_whole(model, texts, progress=progress)
        frames.append(pd.DataFrame(vectors[codes]).add_prefix(f"{column.name} #"))
    return pd.concat(frames, axis=1)


def _embed_whole(model: Any, texts: list[str], *, progress: bool) -> np.ndarray:
    """Embed a text that outgrows the model's window as the mean of its pieces."""
    window = model.max_seq_length
    if window is None or math.isinf(window):  # Static embeddings have none.
        return model.encode(texts, show_progress_bar=progress)
    prompt = model.prompts.get(model.default_prompt_name) or ""

    def size(text: str) -> int:
        return len(model.tokenizer(prompt + text, verbose=False)["input_ids"])

    pieces = [_pieces(text, size, window) for text in texts]
    flat = [piece for some in pieces for piece, _ in some]
    vectors = model.encode(flat, show_progress_bar=progress)
    starts = np.cumsum([0, *map(len, pieces)])
    whole = vectors[starts[:-1]]
    for i, some in enumerate(pieces):
        if len(some) > 1:
            own, sizes = vectors[starts[i] : starts[i + 1]], [n for _, n in some]
            mean = np.average(own, axis=0, weights=sizes)
            # A mean is shorter than its parts, which would set the long texts apart.
            whole[i] = mean * np.linalg.norm(own, axis=1).mean() / np.linalg.norm(mean)
    return whole


def _pieces(
    text: str, size: Callable[[str], int], window: int
) -> list[tuple[str, int]]:
    """Halve `text` until each piece fits the `window`, and return them with their sizes."""
    n_tokens = size(text)
    if n_tokens <= window or len(text) < 2:
        return [(text, n_tokens)]
    middle = len(text) // 2
    # Cut at the end of a sentence or else of a word, if there is one near the middle.
    cuts = (pattern.search(text, middle, middle + middle // 2) for pattern in _BREAKS)
    cut = next((found.end() for found in cuts if found), middle)
    return _pieces(text[:cut], size, window) + _pieces(text[cut:], size, window)
