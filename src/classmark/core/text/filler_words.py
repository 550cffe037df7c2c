"""Identify the filler words of one text: stop words, numbers and single letters."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache
from itertools import chain

_STRAY_CATEGORIES = ("Ll", "Sm", "Sk")  # letters and operators, but not ideographs or emoji
# The ISO list for English has content words such as "computer" and "research".
_ENGLISH_STOP_WORDS = """
    about above across after again against al all almost along already also although always am among
    an and another any are aren around as at be because been before being below between both but by
    can cannot could couldn did didn do does doesn doing don down during each either else et etc
    even ever every few for from further had hadn has hasn have haven having he her here hers
    herself him himself his how however if in into is isn it its itself just ll many may me might
    more most much must my myself neither no nor not now of off on once one only onto or other
    others our ours out over own per rather re same shall she should shouldn since so some still
    such than that the their theirs them themselves then there therefore these they this those
    though through thus to too toward towards under until up upon us ve very via was wasn we were
    weren what when where whether which while who whom whose why will with within without would
    wouldn yet you your yours yourself
"""


def find_filler_words(words: Collection[str]) -> set[str]:
    """Return the filler among `words`, the distinct lower-cased words of one text.

    The text's language is the one with the most stop words in `words`. Unlike a detector based on
    character statistics, that takes microseconds, so it can run for each row.
    """
    index = _build_language_index()
    stop_words = {word: index[word] for word in words if word in index}
    # One match in an ASCII text is often an English homograph, such as the German "war".
    prior = ["en"] if all(map(str.isascii, words)) else []
    counts = Counter(chain(prior, *stop_words.values()))
    language = max(counts, key=counts.__getitem__, default=None)
    filler = {word for word, languages in stop_words.items() if language in languages}
    characters = [w for w in words if len(w) == 1 and unicodedata.category(w) in _STRAY_CATEGORIES]
    return filler.union(characters, filter(str.isnumeric, words))


@cache
def _build_language_index() -> dict[str, list[str]]:
    """Return the language codes of each stop word, in composed and decomposed form."""
    import stopwordsiso

    index: dict[str, list[str]] = {}
    for language in sorted(stopwordsiso.langs()):
        is_english = language == "en"
        words = _ENGLISH_STOP_WORDS.split() if is_english else stopwordsiso.stopwords(language)
        for word in {*words, *(unicodedata.normalize("NFD", word) for word in words)}:
            if len(word) > 1 or not word.isascii():  # most lists have ASCII letters or digits
                index.setdefault(word, []).append(language)
    return index
