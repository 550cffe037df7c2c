"""Normalize typeset text: ligatures, spacing accents, hyphenation and legacy fonts."""

import re
import unicodedata

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
SPACING_ACCENTS = "´`¨˜ˆˇ˘˙˚˝¯¸˛"
_COMBINING_MARKS = "\u0301\u0300\u0308\u0303\u0302\u030c\u0306\u0307\u030a\u030b\u0304\u0327\u0328"
_LINE_END_HYPHEN_PATTERN = re.compile(r"(?<![\w-])([\w-]*[^\W\d_])([-\u2010\u00ad\ufffe])\n(\w+)")
# These words are rarely a first syllable, so a hyphen after one probably belongs to a compound.
_COMPOUND_PREFIXES = "self|non|well|high|low|long|short|large|small|real|cross|half|two|three"

# TCVN 5712, the Vietnamese standard before Unicode, reuses the code points of Latin-1.
_TCVN3_TABLE = str.maketrans(
    "µμ¶·¸¹¨»¼½¾Æ©ÇÈÉÊË®ÌÎÏÐÑªÒÓÔÕÖ×ØÜÝÞßáâãä«åæçèé¬êëìíîïñòóô\u00ad−õö÷øùúûüýþ¡¢£¤¥¦§",
    "ààảãáạăằẳẵắặâầẩẫấậđèẻẽéẹêềểễếệìỉĩíịòỏõóọôồổỗốộơờởỡớợùủũúụưưừửữứựỳỷỹýỵĂÂÊÔƠƯĐ",
)
_TCVN3_FONT_PATTERN = re.compile(r"(?:^|\+)\.?Vn[A-Z]")


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC and without no-break spaces, the form that header patterns expect."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def decode_legacy_font(text: str, font: str) -> str:
    """Return `text` converted from TCVN 5712 if `font` uses that encoding, or else unchanged."""
    if not _TCVN3_FONT_PATTERN.search(font) or re.search("[\u1ea0-\u1ef9ăđơư]", text):
        return text
    text = text.translate(_TCVN3_TABLE)
    is_uppercase_font = re.search(r"H($|[-,]|Bold|Italic)", font)
    return text.upper() if is_uppercase_font else text


def expand_ligatures(text: str) -> str:
    """Return `text` with each Latin ligature replaced by its letters."""
    return text.translate(_LIGATURES)


def compose_accent(letter: str, spacing_accent: str) -> str | None:
    """Return the precomposed character for `letter` with `spacing_accent`, or None."""
    combining_accent = _COMBINING_MARKS[SPACING_ACCENTS.index(spacing_accent)]
    composed = unicodedata.normalize("NFC", letter.replace("ı", "i") + combining_accent)
    return composed if len(composed) == 1 else None


def remove_hyphenation(text: str, page_text: str) -> str:
    """Return `text` with words that are hyphenated across lines joined.

    A compound keeps its hyphen, for example if it occurs in the lowercase `page_text`.
    """

    def join_word(match: re.Match[str]) -> str:
        prefix, hyphen, suffix = match.groups()
        is_compound = hyphen in "-\u2010" and (
            (not suffix[0].islower() and not (prefix.isupper() and suffix.isupper()))
            or "-" in prefix
            or re.fullmatch(_COMPOUND_PREFIXES, prefix.lower())
            or f"{prefix}-{suffix}".lower() in page_text
        )
        return f"{prefix}-{suffix}" if is_compound else prefix + suffix

    return _LINE_END_HYPHEN_PATTERN.sub(join_word, text).replace("\u00ad", "")
