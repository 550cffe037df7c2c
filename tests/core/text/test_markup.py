import pytest

from classmark.core.data.text_buffer import TextBuffer


def strip_texts(*texts):
    return TextBuffer.from_texts(texts).to_strings()


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<p>R&amp;D</p><p>costs</p>", "R&D costs"),
        ("H<sub>2</sub>O in <I>E. coli</I>", "H2O in E. coli"),
        ('<a href="x?a=1&b=2" class=y>link</a><br/>next', "link next"),
        ("<jats:p>caf&eacute; &#233; &#xE9;</jats:p>", "café é é"),
        ("a<script>alert(1)</script>b<!-- note -->c", "a b c"),
        ("&lt;b&gt; is a tag", "<b> is a tag"),
        ("zero &#0; byte", "zero \ufffd byte"),
    ],
)
def test_tags_are_stripped_and_entities_are_decoded(markup, expected):
    assert strip_texts(markup)[0].split() == expected.split()


@pytest.mark.parametrize(
    "text", ["p < 0.05 and n > 3", "a<b and c>d", "List<String>", "AT&T; Q&A", "x&notes; y", "<3"]
)
def test_text_that_resembles_markup_is_preserved(text):
    assert strip_texts(text) == [text]


def test_tag_does_not_span_two_texts():
    texts = ['<a href="x', 'y">', "<script>", "content</script>"]
    assert [text.strip() for text in strip_texts(*texts)] == [*texts[:2], "", "content"]
