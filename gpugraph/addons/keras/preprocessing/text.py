"""Splits texts into words, and numbers the words."""

from __future__ import annotations

import hashlib
import json
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gpugraph.networks.layers.arguments import one_word

PUNCTUATION = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
# A string, or its words.
Text = str | list[str]


def text_to_word_sequence(text: str, filters: str = PUNCTUATION, lower: bool = True, split: str = " ") -> list[str]:
    """The words of a text. Each character of `filters` separates them, as `split` does."""
    text = (text.lower() if lower else text).translate({ord(character): split for character in filters})
    return [word for word in text.split(split) if word]


def _md5(word: str) -> int:
    return int(hashlib.md5(word.encode(), usedforsecurity=False).hexdigest(), 16)


def hashing_trick(
    text: str,
    n: int,
    hash_function: Callable[[str], int] | str | None = None,
    filters: str = PUNCTUATION,
    lower: bool = True,
    split: str = " ",
) -> list[int]:
    """A number from 1 to `n - 1` for each word. Python's `hash` differs between processes; "md5" does not."""
    if isinstance(hash_function, str):
        one_word(hash_function, ("md5",), "hash_function")
        hash_function = _md5
    return [(hash_function or hash)(word) % (n - 1) + 1 for word in text_to_word_sequence(text, filters, lower, split)]


def one_hot(text: str, n: int, filters: str = PUNCTUATION, lower: bool = True, split: str = " ") -> list[int]:
    """`hashing_trick` with Python's `hash`."""
    return hashing_trick(text, n, hash, filters, lower, split)


class Tokenizer:
    """Numbers words from 1, the most frequent first.

    Only the numbers below `num_words` are used. Other words are dropped, or else get the number of `oov_token`.
    """

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = PUNCTUATION,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: str | None = None,
        document_count: int = 0,
        **kwargs: Any,
    ) -> None:
        self.num_words = kwargs.pop("nb_words", num_words)
        if kwargs:
            raise TypeError(f"Tokenizer takes no argument {', '.join(sorted(kwargs))}.")
        self.filters = filters
        self.lower = lower
        self.split = split
        self.char_level = char_level
        self.oov_token = oov_token
        self.document_count = document_count
        self.word_counts: OrderedDict[str, int] = OrderedDict()
        self.word_docs: Counter[str] = Counter()
        self.index_docs: dict[int, int] = {}
        self.word_index: dict[str, int] = {}
        self.index_word: dict[int, str] = {}

    def _words(self, text: Text) -> list[str]:
        if not isinstance(text, str):
            return [word.lower() for word in text] if self.lower else text
        if self.char_level:
            return list(text.lower() if self.lower else text)
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def _is_used(self, number: int) -> bool:
        return not self.num_words or number < self.num_words

    def fit_on_texts(self, texts: Iterable[Text]) -> None:
        """Count the words of more texts, and number all the words anew."""
        for words in map(self._words, texts):
            self.document_count += 1
            self.word_docs.update(dict.fromkeys(words, 1))
            for word in words:
                self.word_counts[word] = self.word_counts.get(word, 0) + 1
        ranked = sorted(self.word_counts, key=lambda word: -self.word_counts[word])
        reserved = [] if self.oov_token is None else [self.oov_token]
        self.word_index = {word: number for number, word in enumerate(reserved + ranked, 1)}
        self.index_word = {number: word for word, number in self.word_index.items()}
        self.index_docs |= {self.word_index[word]: count for word, count in self.word_docs.items()}

    def fit_on_sequences(self, sequences: Iterable[Iterable[int]]) -> None:
        """Count in how many sequences each number occurs, which "tfidf" needs."""
        for sequence in sequences:
            self.document_count += 1
            for number in set(sequence):
                self.index_docs[number] = self.index_docs.get(number, 0) + 1

    def texts_to_sequences_generator(self, texts: Iterable[Text]) -> Iterator[list[int]]:
        """The numbers of each text's words."""
        unknown = None if self.oov_token is None else self.word_index.get(self.oov_token)
        for text in texts:
            found = map(self.word_index.get, self._words(text))
            numbers = (number if number is not None and self._is_used(number) else unknown for number in found)
            yield [number for number in numbers if number is not None]

    def texts_to_sequences(self, texts: Iterable[Text]) -> list[list[int]]:
        """`texts_to_sequences_generator`, as a list."""
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Iterable[int]]) -> Iterator[str]:
        """Each sequence's words, with spaces between them."""
        unknown = self.oov_token if self.oov_token in self.word_index else None
        for sequence in sequences:
            words = (self.index_word.get(number, unknown) if self._is_used(number) else unknown for number in sequence)
            yield " ".join(word for word in words if word is not None)

    def sequences_to_texts(self, sequences: Iterable[Iterable[int]]) -> list[str]:
        """`sequences_to_texts_generator`, as a list."""
        return list(self.sequences_to_texts_generator(sequences))

    def sequences_to_matrix(self, sequences: Sequence[Sequence[int]], mode: str = "binary") -> np.ndarray:
        """A row for each sequence and a column for each number. `mode` is "binary", "count", "freq" or "tfidf"."""
        mode = one_word(mode, ("binary", "count", "freq", "tfidf"), "mode")
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("The Tokenizer has seen no texts yet. Call fit_on_texts first.")
        width = self.num_words or len(self.word_index) + 1
        counts = np.zeros((len(sequences), width))
        for row, sequence in zip(counts, sequences, strict=True):
            numbers = np.asarray(sequence, int)
            np.add.at(row, numbers[numbers < width], 1 / max(len(numbers), 1) if mode == "freq" else 1)
        if mode == "tfidf":
            documents = np.array([self.index_docs.get(number, 0) for number in range(width)])
            return (counts > 0) * (1 + np.log(np.maximum(counts, 1))) * np.log1p(self.document_count / (1 + documents))
        return np.minimum(counts, 1) if mode == "binary" else counts

    def texts_to_matrix(self, texts: Iterable[Text], mode: str = "binary") -> np.ndarray:
        """`sequences_to_matrix` of the texts' numbers."""
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def get_config(self) -> dict[str, Any]:
        """The settings, and each table as a string of JSON."""
        settings = ("num_words", "filters", "lower", "split", "char_level", "oov_token", "document_count")
        tables = ("word_counts", "word_docs", "index_docs", "index_word", "word_index")
        return {name: vars(self)[name] for name in settings} | {name: json.dumps(vars(self)[name]) for name in tables}

    def to_json(self, **kwargs: Any) -> str:
        """The class's name and the config. `kwargs` go to `json.dumps`."""
        return json.dumps({"class_name": type(self).__name__, "config": self.get_config()}, **kwargs)
