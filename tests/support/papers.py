"""A synthetic paper, and a renderer for each document format."""

import io
import textwrap
import zipfile
from dataclasses import dataclass

import docx
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))  # referenced, but not embedded
pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))  # has ligatures


@dataclass(frozen=True)
class Paper:
    """The content of a paper. `labels` are its abstract, keywords and introduction headings."""

    title: str = "Cover Crops and Soil Nitrogen on Smallholder Maize Farms"
    authors: tuple = ("Ada N. Example", "José van der Sample", "Wei Placeholder")
    abstract: str = (
        "We sowed legumes between maize seasons on forty farms and measured soil nitrogen for "
        "three years. Yields rose by a fifth where the cover crop was left as mulch, and farmers "
        "bought less fertiliser. The gain was largest on sandy soils with little organic matter."
    )
    keywords: tuple = ("cover crops", "soil fertility", "maize")
    labels: tuple = ("Abstract", "Keywords", "Introduction")
    affiliation: str = "Department of Agronomy, Example University, Exampleton"
    body: str = "Most growers in the region plant the same field each year without rest. " * 6

    def format_byline(self, mark_template="{}"):
        """Return the authors, each followed by `mark_template` formatted with their number."""
        numbered_authors = enumerate(self.authors, 1)
        return ", ".join(name + mark_template.format(number) for number, name in numbered_authors)

    @property
    def keyword_line(self):
        return f"{self.labels[1]}: {'; '.join(self.keywords)}"


def get_header_fields(paper):
    """Return the title, authors, abstract and keywords of a `Paper` or a `Manuscript`."""
    fields = (paper.title, paper.authors, paper.abstract, paper.keywords)
    if isinstance(paper, Paper):
        return tuple(list(field) if isinstance(field, tuple) else field for field in fields)
    return fields


def build_pdf(pages, **options):
    """Return a PDF of `pages`: lists of (x, y, font, size, text) or of canvas callbacks."""
    canvas = Canvas(stream := io.BytesIO(), **options)
    for page in pages:
        for item in page:
            if callable(item):
                item(canvas)
            else:
                x, y, font, size, text = item
                canvas.setFont(font, size)
                canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return stream.getvalue()


def build_column(text, x, y, width=95, font="Times-Roman", size=10):
    """Return `build_pdf` items for `text`, wrapped at `width` characters from (`x`, `y`)."""
    return [
        (x, y - 1.2 * size * index, font, size, line)
        for index, line in enumerate(textwrap.wrap(text, width))
    ]


def build_first_page(paper):
    """Return `build_pdf` items for a two-column journal page of `paper`."""
    return [
        (60, 800, "Helvetica-Bold", 22, "Journal of Invented Results"),
        (60, 770, "Helvetica", 11, "Research Article"),
        *build_column(paper.title, 60, 735, 40, "Times-Bold", 17),
        (60, 685, "Times-Roman", 12, paper.format_byline("*")),
        (60, 668, "Times-Italic", 9, paper.affiliation),
        (60, 635, "Times-Bold", 11, paper.labels[0]),
        *build_column(paper.abstract, 60, 620),
        (60, 560, "Times-Roman", 10, paper.keyword_line),
        (60, 525, "Times-Bold", 11, f"1 {paper.labels[2]}"),
        *build_column(paper.body, 60, 508, 48),
        *build_column("The second column comes last. " * 8, 310, 525, 48),
    ]


def render_pdf(paper, **options):
    """Return `paper` as a PDF. `options` are passed to the ReportLab canvas."""
    return build_pdf([build_first_page(paper)], **options)


def render_docx(paper):
    """Return `paper` as a DOCX file."""
    document = docx.Document()
    document.core_properties.title = "Template for Authors"
    document.add_paragraph().add_run(paper.title).font.size = docx.shared.Pt(18)
    byline = document.add_paragraph()
    for name in paper.authors:
        byline.add_run(name)
        byline.add_run("a,b").font.superscript = True
        byline.add_run(", ")
    for text in (paper.affiliation, paper.labels[0], paper.abstract, paper.keyword_line):
        document.add_paragraph(text)
    document.add_heading(paper.labels[2])
    document.add_table(1, 1).cell(0, 0).text = paper.body
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def _get_remaining_paragraphs(paper):
    """Return the paragraphs of `paper` that follow the title and the byline."""
    return (
        paper.affiliation,
        f"{paper.labels[0]}: {paper.abstract}",
        paper.keyword_line,
        paper.labels[2],
        paper.body,
    )


def render_odt(paper, doctype=""):
    """Return `paper` as an ODT file whose XML starts with `doctype`."""
    byline = paper.format_byline('<t:span t:style-name="superscript">{}</t:span>')
    texts = (byline, *_get_remaining_paragraphs(paper))
    paragraphs = "".join(f"<t:p>{text}</t:p>" for text in texts)
    content = f"""{doctype}<document xmlns:t="text" xmlns:s="style" xmlns:f="fo">
      <s:style s:name="large"><s:text-properties f:font-size="18pt"/></s:style>
      <s:style s:name="title" s:parent-style-name="large"/>
      <s:style s:name="superscript"><s:text-properties s:text-position="super 58%"/></s:style>
      <t:p t:style-name="title">{paper.title}<t:note><t:p>A footnote</t:p></t:note></t:p>
      {paragraphs}</document>"""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        archive.writestr("content.xml", content)
    return stream.getvalue()


def render_rtf(paper):
    """Return `paper` as an RTF file."""
    text = "\\par\n".join((paper.title, paper.format_byline(), *_get_remaining_paragraphs(paper)))
    escaped_text = "".join(char if char.isascii() else f"\\u{ord(char)}?" for char in text)
    return ("{\\rtf1\\ansi " + escaped_text + "}").encode()


def render_html(paper):
    """Return `paper` as an HTML page."""
    paragraphs = "".join(
        f"<p>{text}</p>"
        for text in (paper.format_byline("<sup>{}</sup>"), *_get_remaining_paragraphs(paper))
    )
    preamble = "<!DOCTYPE html><title>Site</title><nav>Home</nav>"
    return f"{preamble}<h1>{paper.title}</h1>{paragraphs}".encode()


def render_markdown(paper):
    """Return `paper` as Markdown."""
    return "\n\n".join(
        (f"# {paper.title}", paper.format_byline(""), *_get_remaining_paragraphs(paper))
    ).encode()


def render_front_matter(paper):
    """Return `paper` as Markdown with YAML front matter."""
    authors = "".join(f"\n  - name: {name}" for name in paper.authors)
    fields = f"title: {paper.title}\nauthors:{authors}\nabstract: {paper.abstract}\n"
    fields += f"keywords: {list(paper.keywords)}"
    return f"---\n{fields}\n---\n\n## {paper.labels[2]}\n\n{paper.body}".encode()


def render_latex(paper):
    """Return `paper` as LaTeX source."""
    authors = " \\and ".join(
        f"{name}$^1$\\thanks{{Paid}}\\\\ {paper.affiliation}" for name in paper.authors
    )
    return rf"""\documentclass{{article}} % \title{{Old}}
\title[Short]{{{paper.title}}} \author{{{authors.replace("é", chr(92) + "'e")}}}
\begin{{document}} \maketitle \begin{{abstract}} {paper.abstract} \end{{abstract}}
\keywords{{{", ".join(paper.keywords)}}} \section{{{paper.labels[2]}}} {paper.body}
\end{{document}}""".encode()


def render_text(paper):
    """Return `paper` as hard-wrapped UTF-16 text."""
    paragraphs = (paper.title, paper.format_byline(), *_get_remaining_paragraphs(paper))
    return "\r\n\r\n".join(
        textwrap.fill(paragraph, 78, break_long_words=False) for paragraph in paragraphs
    ).encode("utf-16")


RENDERERS = [
    render_pdf,
    render_docx,
    render_odt,
    render_rtf,
    render_html,
    render_markdown,
    render_front_matter,
    render_latex,
    render_text,
]
