from hypothesis import given
from hypothesis import strategies as st

from classmark.features.encoders.windows import WINDOW_TOKENS, extract_excerpt, split_windows


@given(st.integers(0, 2000), st.integers(2, 6))
def test_windows_span_first_to_last_token(token_count, max_windows):
    windows = split_windows([-1, *range(token_count), -2], max_windows)
    covered_tokens = {token for window in windows for token in window[1:-1]}
    assert len(windows) <= max_windows
    assert all(len(window) <= WINDOW_TOKENS for window in windows)
    assert all((window[0], window[-1]) == (-1, -2) for window in windows)
    assert len(covered_tokens) == min(token_count, max_windows * (WINDOW_TOKENS - 2))
    assert not token_count or {0, token_count - 1} <= covered_tokens


def test_excerpt_is_bounded_and_includes_both_ends():
    excerpt = extract_excerpt("first " + "filler " * 100_000 + "last\n", 4)
    assert (excerpt[:5], excerpt[-4:]) == ("first", "last")
    assert len(excerpt) < 3100
