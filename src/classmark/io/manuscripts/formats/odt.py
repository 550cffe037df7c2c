"""Parse OpenDocument text."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from classmark.io.manuscripts.blocks import Block, Style, TextRun, build_paragraph
from classmark.io.manuscripts.formats.validation import build_password_error, open_archive

_MANIFEST_PATH = "META-INF/manifest.xml"
_ANNOTATION_TAGS = {"note", "annotation", "tracked-changes"}
_NON_INLINE_TAGS = {*_ANNOTATION_TAGS, "frame", "custom-shape"}
_WHITESPACE_BY_TAG = {"s": " ", "tab": "\t", "line-break": "\n"}


def parse_odt(content: bytes) -> list[Block]:
    """Return the paragraphs of the ODT file in `content`, without notes or tracked changes."""
    archive = open_archive(content)
    if _MANIFEST_PATH in archive.namelist() and b"encryption-data" in archive.read(_MANIFEST_PATH):
        raise build_password_error()
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    names = [name for name in ("styles.xml", "content.xml") if name in archive.namelist()]
    roots = [etree.fromstring(archive.read(name), parser) for name in names]
    style_elements = (element for root in roots for element in root.iter("{*}style"))
    styles = {_get_attributes(element).get("name", ""): element for element in style_elements}

    def resolve_style(name: str | None, depth: int = 0) -> dict[str, str]:
        if name not in styles or depth > 20:
            return {}
        parent_name = _get_attributes(styles[name]).get("parent-style-name")
        properties = resolve_style(parent_name, depth + 1)
        for element in styles[name].iter("{*}text-properties"):
            properties |= _get_attributes(element)
        return properties

    def iterate_runs(element: Any, parent_properties: dict[str, str]) -> Iterator[TextRun]:
        properties = parent_properties | resolve_style(_get_attributes(element).get("style-name"))
        yield _build_run(_WHITESPACE_BY_TAG.get(_get_tag(element), element.text), properties)
        for child in element:
            if isinstance(child.tag, str) and _get_tag(child) not in _NON_INLINE_TAGS:
                yield from iterate_runs(child, properties)
            yield _build_run(child.tail, properties)

    blocks = []
    for element in roots[-1].iter("{*}p", "{*}h"):
        if _ANNOTATION_TAGS.isdisjoint(map(_get_tag, element.iterancestors())):
            blocks += build_paragraph(list(iterate_runs(element, {})), _get_tag(element) == "h")
    return blocks


def _build_run(text: str | None, properties: dict[str, str]) -> TextRun:
    size = re.fullmatch(r"(\d+\.?\d*)pt", properties.get("font-size", ""))
    style = Style(float(size[1]) if size else 0, properties.get("font-weight") == "bold")
    is_superscript = bool(re.match(r"super|[1-9]", properties.get("text-position", "")))
    return TextRun(text or "", style, is_superscript)


def _get_tag(element: Any) -> str:
    return element.tag.rpartition("}")[2]


def _get_attributes(element: Any) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
