"""Stored fits and stored guesses rest on these features, so they must not drift."""

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from evomesh_memory.advisor.cases.features import NGRAM_SIZE, ngrams


def test_ngrams_are_those_of_scikit_learn():
    texts = ["I was Charged twice,  twice!", "a", "", " \n", "Où est\tma carte ?", "我的卡 😀 \0x"]
    hasher = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=NGRAM_SIZE)
    np.testing.assert_allclose(ngrams(texts), hasher.transform(texts).toarray(), atol=1e-6)
