import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.features.encoders.input_sequences import SequenceEncoder
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.windows import SECOND_SEGMENT_OFFSET

CLS, SEP, UNKNOWN = 0, 2, 3  # the tiny vocabulary has no semicolon


@pytest.fixture(scope="module")
def backend(tiny_encoder):
    """An encoder with a tokenizer and no graph."""
    return OnnxEncoder.from_bytes(b"", (tiny_encoder / "tokenizer.json").read_bytes())


def test_joined_and_pair_layouts_produce_expected_tokens(backend):
    a, b, c, d = backend.tokenize_content(["a b c d"])[0]
    rows = [("a  b", "c", "d"), ("a", "", "")]
    joined, pair = (SequenceEncoder(backend, as_pair, 9, 99) for as_pair in (False, True))
    assert joined.build_sequences(rows) == [[CLS, a, b, UNKNOWN, c, UNKNOWN, d, SEP], [CLS, a, SEP]]
    second_segment = [token + SECOND_SEGMENT_OFFSET for token in (c, UNKNOWN, d, SEP)]
    assert pair.build_sequences(rows)[0] == [CLS, a, b, SEP, *second_segment]
    assert pair.build_sequences([("a",)]) == [[CLS, a, SEP]]


@given(st.integers(1, 3000), st.lists(st.integers(1, 80), max_size=8), st.booleans())
def test_truncation_retains_every_feature(backend, word_count, phrase_lengths, as_pair):
    phrases = [f"{index} " * length for index, length in enumerate(phrase_lengths)]
    text = "a " + "b " * word_count + "c"
    (tokens,) = SequenceEncoder(backend, as_pair, 50, 64).build_sequences([(text, *phrases)])
    assert len(tokens) <= 64
    (expected,) = backend.tokenize_content([" ".join(["a c", *map(str, range(len(phrases)))])])
    assert set(expected) <= {token % SECOND_SEGMENT_OFFSET for token in tokens}
