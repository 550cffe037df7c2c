"""Encoding detection."""

import pytest

from classmark import DataError
from classmark.core.text.decoding import decode_text


@pytest.mark.parametrize("context", ["id;text\n1;a b\n", "la impresora no funciona,x\n" * 9])
@pytest.mark.parametrize("word", ["café", "naïve", "it’s", "€5", "à la", "Straße", "Ångström"])
def test_sparse_cp1252_is_decoded_or_requires_encoding_option(context, word):
    text = f"{context}{word},x\n"
    try:
        result = decode_text(text.encode("cp1252"), "a.csv", None)
    except DataError as error:
        result = str(error)
    assert result == text or "--encoding cp1252" in result


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The printer in the café is broken again today", "cp1252"),
        ("Şirket bu yıl çok büyük bir kâr açıkladı", "cp1254"),
        ("Привет, как дела", "cp1251"),
        ("é", "utf-8"),
    ],
)
def test_distinctive_encoding_is_detected(text, encoding):
    assert decode_text(text.encode(encoding), "a.csv", None) == text
