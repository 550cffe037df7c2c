"""Strip HTML tags and decode HTML entities."""

import html.entities
import re
from functools import lru_cache

# Only these names are treated as tags, so that `x<y and z>0` and `List<String>` are preserved.
_INLINE_TAGS = (
    b"a abbr b big bold cite code em font i italic mark s sc small span strike strong sub sup tt u"
)
_BLOCK_TAGS = (
    b"article blockquote body br caption center dd div dl dt figcaption figure footer h1 h2 h3 h4"
    b" h5 h6 head header hr html iframe img li link main meta nav ol p pre script sec section style"
    b" table tbody td tfoot th thead title tr ul"
)
_INLINE_TAG_SET = frozenset(_INLINE_TAGS.split())
_NAME = b"|".join([*_INLINE_TAGS.split(), *_BLOCK_TAGS.split(), b"[a-z]{1,8}:[a-z][a-z-]{0,30}"])
_ATTRIBUTE = rb"""\s++[\w:-]++\s*+=\s*+(?:"[^"<\0]*+"|'[^'<\0]*+'|[^\s<>\0]++)"""
# No match crosses a NUL, which terminates a text, or a "<", which keeps the search time linear.
_TAG_PATTERN = re.compile(
    rb"<(?:(script|style)\b[^<>\0]*+>[^<\0]*+</\1>|(?:!--|!doctype|\?xml)[^<>\0]*+>"
    rb"|/?(%b)(?:%b)*+\s*+/?>)" % (_NAME, _ATTRIBUTE),
    re.IGNORECASE,
)
_ENTITY_PATTERN = re.compile(rb"(&#?\w{1,31};)")


def strip_markup(content: bytes) -> bytes:
    """Return `content`, a buffer of NUL-terminated UTF-8 texts, without tags and entities."""
    if b"<" in content:
        content = _TAG_PATTERN.sub(_get_tag_replacement, content)
    if b"&" in content:
        segments = _ENTITY_PATTERN.split(content)
        segments[1::2] = map(_decode_entity, segments[1::2])
        content = b"".join(segments)
    return content


def _get_tag_replacement(tag: re.Match[bytes]) -> bytes:
    local_name = (tag[2] or b"").lower().rpartition(b":")[2]
    return b"" if local_name in _INLINE_TAG_SET else b" "


@lru_cache(maxsize=4096)
def _decode_entity(entity: bytes) -> bytes:
    text = entity.decode()
    is_valid = text[1] == "#" or text[1:] in html.entities.html5
    return html.unescape(text).encode() if is_valid else entity
