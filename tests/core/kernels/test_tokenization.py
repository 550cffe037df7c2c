import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.core.data.text_buffer import TextBuffer
from classmark.core.kernels.term_hashing import WORD
from classmark.features.sparse.term_counts import count_terms

# Without "<" and "&", which start markup; and only characters that the shipped table covers.
CHARACTER_STRATEGY = st.characters(
    max_codepoint=0x2FFF, exclude_categories=["Cn"], exclude_characters="<&≮"
)
TEXT_STRATEGY = st.text(CHARACTER_STRATEGY | st.sampled_from(" \n猫한😀"))


def hash_texts(*texts):
    return TextBuffer.from_texts(texts).compute_fingerprints(1).tolist()


def count_tokens(text):
    terms = count_terms(TextBuffer.from_texts([text]), 1)
    return int(terms.counts[terms.keys[terms.term_ids] & 3 == WORD].sum())


@pytest.mark.parametrize(
    "spellings",
    [
        ("İSTANBUL", "istanbul", "İstanbul".lower()),
        ("IŞIK", "ışık"),
        ("STRASSE", "Straße"),
        ("ΟΔΟΣ", "οδος"),
        ("Việt", "Vie\u0323\u0302t", "Vi\u00ea\u0323t"),
        ("ﬁne", "fine", "ＦＩＮＥ", "fi\u00adne"),
        ("it's", "it’s", "it\x92s"),
        ("كَتَبَ", "كتب", "كـتـب"),
        ("a b", "a\u00a0b", " a\r\n\tb\n", "a\0b"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
    ],
)
def test_equivalent_spellings_have_equal_fingerprints(spellings):
    assert len(set(hash_texts(*spellings))) == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("ma", "má"),
        ("má", "mà"),
        ("कल", "काल"),
        ("ab", "a b"),
        ("ab", "ba"),
        ("ไม่", "ไม้"),
        ("😀", "😡"),
        ("가", "각"),
    ],
)
def test_distinct_texts_have_distinct_fingerprints(pair):
    assert len(set(hash_texts(*pair))) == 2


@pytest.mark.parametrize(
    ("text", "expected_count"),
    [
        ("two words", 2),
        ("p < 0.05", 5),
        ("हिन्दी भाषा", 2),
        ("我爱cats", 3),
        ("ไม่ดี", 3),
        ("한국어 문장", 2),
        (" ", 0),
    ],
)
def test_token_count_in_each_script(text, expected_count):
    assert count_tokens(text) == expected_count


def test_composed_and_decomposed_characters_have_equal_fingerprints():
    composed_texts = [
        f"a{character}b"
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.decomposition(character)
        and character != "≮"
        and unicodedata.ucd_3_2_0.category(character) != "Cn"
    ]
    decomposed_texts = [unicodedata.normalize("NFD", text) for text in composed_texts]
    assert hash_texts(*composed_texts) == hash_texts(*decomposed_texts)


@given(TEXT_STRATEGY)
def test_fingerprint_ignores_unicode_form_and_trailing_whitespace(text):
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    assert len(set(hash_texts(text, *forms, text + "\n"))) == 1


@given(st.lists(st.text(st.characters()), max_size=8))
def test_fingerprint_is_independent_of_adjacent_texts(texts):
    assert hash_texts(*texts) == [hash_texts(text)[0] for text in texts]


@given(TEXT_STRATEGY, TEXT_STRATEGY)
def test_space_separates_tokens(left, right):
    assert count_tokens(f"{left} {right}") == count_tokens(left) + count_tokens(right)


@given(TEXT_STRATEGY)
def test_empty_mask_matches_zero_token_count(text):
    assert np.array_equal(TextBuffer.from_texts([text]).empty_mask, [count_tokens(text) == 0])
