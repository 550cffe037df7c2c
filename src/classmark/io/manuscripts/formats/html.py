"""Parse HTML, and Markdown by converting it to HTML."""

import re
from html import escape
from typing import Any

import lxml.html
import yaml
from markdown_it import MarkdownIt

from classmark.io.manuscripts.blocks import Block, Style, TextRun, build_paragraph

_HEADING_SIZES = {"h1": 24, "h2": 18, "h3": 14, "h4": 12, "h5": 12, "h6": 12}
_BLOCK_TAGS = {
    *_HEADING_SIZES, "p", "div", "li", "td", "th", "dt", "dd", "blockquote", "pre", "section",
    "article", "header", "footer", "address", "center", "caption", "figcaption", "body",
}  # fmt: skip
_IGNORED_TAGS = {"head", "script", "style", "template", "noscript", "nav", "svg", "button"}
_PARSER_OPTIONS = {"remove_comments": True, "remove_pis": True, "huge_tree": True}
_FRONT_MATTER_PATTERN = re.compile(r"\s*---\s*\n(.*?)\n(?:---|\.\.\.)\s*\n", re.DOTALL)


def parse_html(text: str) -> list[Block]:
    """Return the visible paragraphs of the HTML in `text`."""
    blocks: list[Block] = []
    runs: list[TextRun] = []

    def flush_paragraph(is_heading: bool = False) -> None:
        blocks.extend(build_paragraph(runs, is_heading))
        runs.clear()

    def visit_element(element: Any, style: Style, is_superscript: bool) -> None:
        if element.tag in _BLOCK_TAGS:
            flush_paragraph()
        style = _compute_style(element, style)
        is_superscript = is_superscript or element.tag == "sup"
        run_text = "\n" if element.tag == "br" else _collapse_whitespace(element.text)
        runs.append(TextRun(run_text, style, is_superscript))
        for child in element:
            if child.tag not in _IGNORED_TAGS:
                visit_element(child, style, is_superscript)
            runs.append(TextRun(_collapse_whitespace(child.tail), style, is_superscript))
        if element.tag in _BLOCK_TAGS:
            flush_paragraph(element.tag in _HEADING_SIZES)

    parser = lxml.html.HTMLParser(encoding="utf-8", **_PARSER_OPTIONS)
    root = lxml.html.document_fromstring(b"<html>" + text.encode(), parser)
    visit_element(root, Style(12), is_superscript=False)
    flush_paragraph()
    return blocks


def parse_markdown(text: str) -> list[Block]:
    """Return the paragraphs of the Markdown in `text`, starting with its YAML front matter."""
    header = ""
    if (match := _FRONT_MATTER_PATTERN.match(text)) and (header := _render_front_matter(match[1])):
        text = text[match.end() :]
    return parse_html(header + MarkdownIt("commonmark").enable("table").render(text))


def _render_front_matter(source: str) -> str:
    """Return the header fields in the YAML `source` as HTML, or "" if it is not a mapping."""
    try:
        fields = yaml.load(source, yaml.BaseLoader)
    except yaml.YAMLError:
        return ""
    if not isinstance(fields, dict):
        return ""

    def render_field(*keys: str) -> str:
        value = next((fields[key] for key in keys if key in fields), "")
        items = value if isinstance(value, list) else [value]
        names = (item.get("name") if isinstance(item, dict) else item for item in items)
        return escape("; ".join(name for name in names if isinstance(name, str)))

    html = f"<h1>{render_field('title')}</h1><p>{render_field('author', 'authors')}</p>"
    sections = {"Abstract": render_field("abstract"), "Keywords": render_field("keywords", "tags")}
    return html + "".join(f"<p>{label}: {text}</p>" for label, text in sections.items() if text)


def _collapse_whitespace(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text or "")


def _compute_style(element: Any, parent_style: Style) -> Style:
    css = element.get("style", "")
    size: float = _HEADING_SIZES.get(element.tag, parent_style.size)
    if match := re.search(r"(?<![\w-])font-size:\s*(\d+\.?\d*)(pt|px)", css):
        size = float(match[1]) * (0.75 if match[2] == "px" else 1)
    is_bold = parent_style.is_bold or element.tag in ("b", "strong", *_HEADING_SIZES)
    return Style(size, is_bold or bool(re.search(r"font-weight:\s*(bold|[6-9]00)", css)))
