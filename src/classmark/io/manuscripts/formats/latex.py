"""Parse LaTeX source, with the header fields in typeset order."""

import re
from collections.abc import Iterator
from typing import Any

from pylatexenc import latex2text, latexwalker
from pylatexenc.macrospec import MacroSpec

from classmark.core.errors import DataError
from classmark.io.manuscripts.blocks import Block, Style

_BODY_STYLE = Style(10)
_FIELD_BY_COMMAND = {
    "title": "title", "Title": "title", "Author": "author", "author": "author",
    "abstract": "abstract", "keywords": "keywords", "keyword": "keywords",
    "IEEEkeywords": "keywords",
}  # fmt: skip
_NON_BODY_MACROS = (
    *_FIELD_BY_COMMAND, "thanks", "footnote", "inst", "affiliation", "affil", "address",
    "institute", "email", "orcid", "orcidID", "corref", "fnref", "thanksref", "tnoteref",
    "textsuperscript", "date", "IEEEauthorblockA", "IEEEmembership", "IEEEauthorrefmark",
)  # fmt: skip
_MACRO_REPLACEMENTS = {
    **dict.fromkeys((*_NON_BODY_MACROS, "maketitle"), ""),
    **dict.fromkeys(("chapter", "section", "subsection"), "\n\n\f%(3)s\n\n"),  # \f marks a heading
    **dict.fromkeys(("and", "And", "AND"), "\n\n"),
    **dict.fromkeys(("sep", "quad", "qquad"), ", "),
}
_ALIAS_PATTERN = re.compile(r"\\newcommand\*?\{?\\([a-zA-Z]+)\}?\{([^{}\\]{1,60})(?:\\xspace)?\}")


def parse_latex(source: str) -> list[Block]:
    """Return the header fields of the LaTeX `source` as blocks, followed by its body."""
    if "\\begin{document}" in source and "\\end{document}" not in source:
        raise DataError("The file is cut off.")
    nodes, convert_nodes = _parse_nodes(source), _build_converter().nodelist_to_text
    fields: dict[str, list[str]] = {field: [] for field in _FIELD_BY_COMMAND.values()}
    for field, content in _find_fields(nodes):
        if field == "author":
            content = [node for node in content if not isinstance(node, latexwalker.LatexMathNode)]
        fields[field].append(convert_nodes(content).strip())

    authors = re.split(r"\n\s*\n", "\n\n".join(fields["author"]))
    blocks = [Block(title, Style(17), is_heading=True) for title in fields["title"][:1]]
    blocks += [Block(author.strip(), Style(12)) for author in authors if author.strip()]
    blocks += [Block(f"Abstract: {text}", _BODY_STYLE) for text in fields["abstract"][:1]]
    if fields["keywords"]:
        blocks.append(Block(f"Keywords: {'; '.join(fields['keywords'])}", _BODY_STYLE))
    bodies = (node.nodelist for node in nodes if getattr(node, "environmentname", "") == "document")
    for paragraph in re.split(r"\n[ \t]*\n", convert_nodes(next(bodies, nodes))):
        if paragraph.strip():
            blocks.append(Block(paragraph.strip(), _BODY_STYLE, is_heading="\f" in paragraph))
    return blocks


def _parse_nodes(source: str) -> Any:
    """Return the syntax tree of `source`, after expanding its plain-text macros."""
    for name, text in _ALIAS_PATTERN.findall(source)[:200]:
        source = re.sub(rf"(?<!command\{{)(?<!command)\\{name}(?![a-zA-Z])(\{{\}})?", text, source)
    context = latexwalker.get_default_latex_context_db()
    macros = [MacroSpec(name, "*[{") for name in _NON_BODY_MACROS]
    context.add_context_category("header", macros=macros, prepend=True)
    return latexwalker.LatexWalker(source, context, tolerant_parsing=True).get_latex_nodes()[0]


def _build_converter() -> Any:
    """Return a converter from nodes to text that omits the header fields and their notes."""
    macros = [latex2text.MacroTextSpec(name, text) for name, text in _MACRO_REPLACEMENTS.items()]
    omitted = [latex2text.EnvironmentTextSpec(name, "", discard=True) for name in _FIELD_BY_COMMAND]
    context = latex2text.get_default_latex_context_db()
    context.add_context_category("header", macros=macros, environments=omitted, prepend=True)
    return latex2text.LatexNodes2Text(context)


def _find_fields(nodes: Any) -> Iterator[tuple[str, Any]]:
    """Yield the field name and content nodes of each header macro or environment in `nodes`."""
    for node in nodes or ():
        if field := _FIELD_BY_COMMAND.get(getattr(node, "macroname", "")):
            arguments = (node.nodeargd and node.nodeargd.argnlist) or [None]
            yield field, getattr(arguments[-1], "nodelist", [])
        elif field := _FIELD_BY_COMMAND.get(getattr(node, "environmentname", "")):
            yield field, node.nodelist
        yield from _find_fields(getattr(node, "nodelist", ()))
