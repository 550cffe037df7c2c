"""An in-memory cache, so that training and comparison compute each costly result once."""

import time
from collections import ChainMap
from collections.abc import Callable, Hashable, MutableMapping, Sequence
from typing import Any, Self


class ResultCache:
    """Results by key and text."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, MutableMapping[str, tuple[Any, float]]] = {}
        self.saved_seconds = 0.0
        """The original compute time of all cache hits, which comparisons add to their timings."""

    def map_texts(
        self, key: Hashable, texts: Sequence[str], function: Callable[[Sequence[str]], Any]
    ) -> list[Any]:
        """Return a result per text, calling `function` on the texts not yet cached under `key`."""
        entries = self._entries.setdefault(key, {})
        self.saved_seconds += sum(entries[text][1] for text in texts if text in entries)
        if misses := list(dict.fromkeys(text for text in texts if text not in entries)):
            start = time.perf_counter()
            results = function(misses)
            seconds = (time.perf_counter() - start) / len(misses)
            entries.update(
                (t, (result, seconds)) for t, result in zip(misses, results, strict=True)
            )
        return [entries[text][0] for text in texts]

    def fork(self) -> Self:
        """Return a cache that reads these results, and keeps its new ones to itself."""
        child = type(self)()
        child._entries = {key: ChainMap({}, x) for key, x in self._entries.copy().items()}
        return child

    def compute(self, key: Hashable, function: Callable[[], Any]) -> Any:
        """Return the result cached under `key`, calling `function` on a miss."""
        return self.map_texts(key, [""], lambda _: [function()])[0]
