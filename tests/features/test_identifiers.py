import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.core.data.text_buffer import TextBuffer
from classmark.features.identifiers import IdentifierSpans


def mask_texts(texts, group_ids=None, threads=1):
    spans = IdentifierSpans.find(TextBuffer.from_texts(texts), threads)
    return spans.replace_rare(np.arange(len(texts)) if group_ids is None else np.array(group_ids))


@pytest.mark.parametrize(
    ("first", "second", "pattern"),
    [
        ("code 482913.", "code 139557.", r"code \d{6}\."),
        ("tel 06 12 34 56", "tel 71 90 88 23", r"tel \d\d \d\d \d\d \d\d"),
        ("(555) 010 - 44 x", "(271) 938 - 62 x", r"\(\d{3}\) \d{3} - \d\d x"),
        ("at 10.0.3.7", "at 92.1.8.4", r"at \d\d\.\d\.\d\.\d"),
        ("key ABCD-ef12", "key WXYZ-qr90", r"key [A-Z]{4}-[a-z]{2}\d\d"),
        ("<jöe@ab.com>", "<küm@xy.com>", r"<[a-z]{3}@[a-z]{2}\.com>"),
        ("by @ann", "by @bob", r"by @[a-z]{3}"),
        ("http://wiki/abc", "http://mail/xyz", r"http://[a-z]{4}/[a-z]{3}"),
        ("go ab.io/cd?e=f", "go uv.de/wx?y=z", r"go \w\w\.\w\w/\w\w\?\w=\w"),
        ("验证码４８２９请勿", "验证码１３５７请勿", r"验证码[0-9]{4}请勿"),
        ("رمز ٤٨٢٩", "رمز ١٣٥٧", r"رمز [0-9]{4}"),
    ],
)
def test_replacement_depends_only_on_identifier_format(first, second, pattern):
    (masked,) = mask_texts([first]).to_strings()
    assert [masked] == mask_texts([second]).to_strings()
    assert re.fullmatch(pattern, masked)


def test_ordinary_text_is_unchanged():
    texts = ["A 3D map of 42 U.S. towns, e.g. here: wait...what?", "", "and/or @ noon", "1", "23"]
    assert mask_texts(texts).to_strings() == texts


@pytest.mark.parametrize(
    ("group_ids", "is_retained"),
    [([0, 1, 2, 3], False), ([0, 1, 2, 3, 4], True), ([0] * 29, False), ([0] * 30, True)],
)
def test_frequency_counts_groups_and_rows_but_not_occurrences(group_ids, is_retained):
    texts = ["E4041 and e4041."] * len(group_ids)
    assert ("4041" in " ".join(mask_texts(texts, group_ids).to_strings())) == is_retained


@pytest.mark.parametrize("template", ["{}@acme.example", "https://acme.example/{}"])
def test_frequent_host_is_retained(template):
    names = ["zelmira", "vostrik", "gwendal", "fyshbum", "plicknad"]
    masked_texts = mask_texts(list(map(template.format, names))).to_strings()
    for name, text in zip(names, masked_texts, strict=True):
        assert "acme.example" in text
        assert name not in text


def test_result_is_independent_of_thread_count():
    texts = [f"row {number} of a longer text" for number in range(5000)]
    assert mask_texts(texts, threads=3).to_strings() == mask_texts(texts).to_strings()
    spans = IdentifierSpans.find(TextBuffer.from_texts(texts), 3)
    assert len(set(spans.remaining_text_hashes[100:].tolist())) == 1


@given(st.lists(st.text() | st.text("a1 .:/@é\u0301٤验…"), min_size=1, max_size=8))
def test_masked_buffer_is_valid(texts):
    masked = mask_texts(texts)
    assert len(masked.to_strings()) == len(texts)
    assert np.array_equal(masked.offsets[1:], np.flatnonzero(masked.data == 0) + 1)


def test_remaining_text_hash_ignores_identifiers_case_and_spacing():
    texts = ["Code 482913 is yours", "code  1395 IS\r\nyours", "Code 482913 is mine"]
    hashes = IdentifierSpans.find(TextBuffer.from_texts(texts), 1).remaining_text_hashes
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_text_is_masked_alike_in_any_batch_and_templates_differ():
    texts = ["Refund order 48213977", "Parcel AB-99120 is late", "Refund order 90511624"]
    masked = mask_texts(texts).to_strings()
    assert mask_texts(["Another text 7781", texts[1], texts[0]]).to_strings()[1:] == masked[1::-1]
    assert masked[0] != masked[2]
    assert mask_texts(masked).to_strings() == masked
