import io
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from support.papers import (
    Paper,
    build_pdf,
    render_docx,
    render_latex,
    render_odt,
    render_pdf,
    render_rtf,
)

import classmark
from classmark.io.manuscripts import limits

PAPER = Paper()


def build_oversized_docx():
    with zipfile.ZipFile(
        stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("word/document.xml", b" " * (limits.MAX_XML_BYTES + 1))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: b"", "is empty"),
        (lambda: b" \n", "holds no text"),
        (lambda: build_pdf([[]]), "holds no text"),
        (lambda: render_pdf(PAPER)[:-200], "cut off"),
        (lambda: render_docx(PAPER)[:-200], "cut off"),
        (lambda: render_odt(PAPER)[:-200], "cut off"),
        (lambda: render_rtf(PAPER)[:-200], "cut off"),
        (lambda: render_latex(PAPER)[:-200], "cut off"),
        (lambda: b"%PDF-1.4\nnonsense\n%%EOF", "damaged"),
        (lambda: render_pdf(PAPER, encrypt="secret"), "password"),
        (lambda: build_pdf([[]] * 2001), "2,001 pages"),
        (build_oversized_docx, "unpacks to 100 MB"),
        (lambda: bytes(range(256)) * 9, "nor in a supported format"),
    ],
)
def test_invalid_file_raises_specific_error(extract, build_content, message):
    with pytest.raises(classmark.DataError, match=message):
        extract(build_content())


def test_file_over_size_limit_is_rejected(tmp_path):
    with (tmp_path / "a.pdf").open("wb") as stream:
        stream.truncate(limits.MAX_FILE_BYTES + 10**6)
    with pytest.raises(classmark.DataError, match="201 MB"):
        classmark.extract(tmp_path / "a.pdf")


def test_pdf_with_only_owner_password_is_parsed(extract):
    encryption = StandardEncryption("", "owner", canPrint=0)
    assert extract(render_pdf(PAPER, encrypt=encryption)).title == PAPER.title


def test_external_file_references_are_not_resolved(extract, tmp_path_factory):
    (external_path := tmp_path_factory.mktemp("outside") / "secret.tex").write_text("hidden words")
    doctype = f'<!DOCTYPE document [<!ENTITY other SYSTEM "{external_path.as_uri()}">]>'
    for content in (
        render_odt(replace(PAPER, body="before &other; after"), doctype),
        render_latex(replace(PAPER, body=rf"before \input{{{external_path}}} after")),
    ):
        assert extract(content).text.split()[-2:] == ["before", "after"]


def test_missing_file_raises_data_error():
    with pytest.raises(classmark.DataError, match="cannot be opened"):
        classmark.extract(Path("no-such.pdf"))
