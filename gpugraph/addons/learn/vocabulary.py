"""Documents as rows of word ids. The attributes have TF's names, so that its pickled vocabularies load."""

from __future__ import annotations

import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, SupportsIndex

import numpy as np

from gpugraph.formats.errors import FilePath
from gpugraph.platform import files

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|[\w'-]+")  # capitals and CamelCase's parts stand alone
_TF_MODULES = "tensorflow.contrib.learn.python.learn.preprocessing."


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    """The words of each document."""
    return map(_WORD.findall, iterator)


class CategoricalVocabulary:
    """Ids for categories, in the order in which they are met. Once frozen, it gives new ones the id 0."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token = unknown_token
        self._support_reverse = support_reverse
        self._freeze = False
        self._mapping = {unknown_token: 0}
        self._reverse_mapping = [unknown_token]
        self._freq: defaultdict[Any, int] = defaultdict(int)

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        """Stop giving out new ids, or start again."""
        self._freeze = freeze

    def get(self, category: Any) -> int:
        """A category's id."""
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self)
            if self._support_reverse:
                self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        """Count a category."""
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep the categories counted strictly between the bounds, and renumber them from the commonest."""
        kept = [each for each, count in self._freq.items() if min_frequency < count and not 0 < max_frequency <= count]
        kept.sort(key=lambda each: (-self._freq[each], isinstance(each, str), each))
        self._freq = defaultdict(int, {each: self._freq[each] for each in kept})
        self._reverse_mapping = [self._unknown_token, *kept]
        self._mapping = {each: number for number, each in enumerate(self._reverse_mapping)}

    def reverse(self, class_id: SupportsIndex) -> Any:
        """The category that has an id."""
        if not self._support_reverse:
            raise ValueError("reverse() needs a vocabulary made with support_reverse=True.")
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Turns each document into `max_document_length` word ids, cut or padded with 0."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[str]], Iterable[Iterable[str]]] | None = None,
    ) -> None:
        self.max_document_length = max_document_length
        self.min_frequency = min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: object = None) -> VocabularyProcessor:
        """Learn the words that occur more than `min_frequency` times."""
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[np.ndarray]:
        """The ids of each document."""
        for words in self._tokenizer(raw_documents):
            ids = np.zeros(self.max_document_length, np.int64)
            for place, word in zip(range(len(ids)), words, strict=False):
                ids[place] = self.vocabulary_.get(word)
            yield ids

    def fit_transform(self, raw_documents: Iterable[str], unused_y: object = None) -> Iterator[np.ndarray]:
        """`fit`, then `transform`."""
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[SupportsIndex]]) -> Iterator[str]:
        """The words of each row of ids, joined by spaces."""
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: FilePath) -> None:
        """Pickle this processor."""
        files.atomic_write_string_to_file(filename, pickle.dumps(self))

    @classmethod
    def restore(cls, filename: FilePath) -> VocabularyProcessor:
        """The processor that `save` wrote, here or in TF. It is a pickle, so restore only files that you trust."""
        with files.GFile(filename, "rb") as file:
            return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(__name__ if module.startswith(_TF_MODULES) else module, name)
