import json

import pytest
from support.exports import REFERENCES, RENDERERS, Reference, render_ris, render_wos_tabs
from support.samples import ROWS, format_csv, write_csv

import classmark
from classmark import DataError
from classmark.io.formats import chunked_stream, record_stream
from classmark.io.formats.bibliographic import records
from classmark.io.formats.registry import read_batches, read_table
from classmark.io.tables.read_options import ColumnOptions, ReadOptions

EXPECTED_ROWS = [reference.row for reference in REFERENCES]
LABELLED_REFERENCES = [
    Reference(" ".join(text.split()), "An abstract.", (label,)) for text, label in ROWS
]


@pytest.fixture
def read_rows(tmp_path):
    """Return the non-null cells of each row of an export."""

    def read_export(text, name="export.txt", encoding="utf-8", newline="\n", **columns):
        (path := tmp_path / name).write_text(text, encoding, newline=newline)
        rows = read_table(path, ReadOptions(ColumnOptions(**columns))).frame.to_dicts()
        return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]

    return read_export


def select_common_columns(rows):
    return [{name: row.get(name) for name in Reference._fields} for row in rows]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
@pytest.mark.parametrize("name", RENDERERS)
def test_every_format_gives_the_same_common_columns(name, encoding, newline, read_rows):
    rows = read_rows(RENDERERS[name](REFERENCES), "export.doc", encoding, newline)
    assert select_common_columns(rows) == EXPECTED_ROWS


@pytest.mark.parametrize("name", RENDERERS)
def test_records_survive_chunk_and_batch_boundaries(name, read_rows, monkeypatch):
    monkeypatch.setattr(chunked_stream, "FIRST_CHUNK_BYTES", 97)
    monkeypatch.setattr(chunked_stream, "CHUNK_BYTES", 97)
    monkeypatch.setattr(records, "_ROWS_PER_BATCH", 3)
    assert select_common_columns(read_rows(RENDERERS[name](REFERENCES * 4))) == EXPECTED_ROWS * 4


@pytest.mark.parametrize("name", sorted(set(RENDERERS) - {"pubmed_xml", "endnote_xml"}))
def test_concatenated_exports_keep_every_record(name, read_rows):
    assert select_common_columns(read_rows(RENDERERS[name](REFERENCES) * 2)) == EXPECTED_ROWS * 2


@pytest.mark.parametrize("name", RENDERERS)
def test_oversized_record_is_rejected(name, read_rows, monkeypatch):
    monkeypatch.setattr(record_stream, "MAX_RECORD_BYTES", 300_000)
    with pytest.raises(DataError, match=r"record \d has over"):
        read_rows(RENDERERS[name]([*REFERENCES, Reference("a", "soil " * 150_000, ())]))


def test_too_many_field_names_are_rejected(read_rows):
    fields = ",\n".join(f"field{index} = 1" for index in range(records.MAX_FIELD_NAMES))
    with pytest.raises(DataError, match="over 1,000 different fields"):
        read_rows(f"@misc{{key,\n{fields}}}")


def test_ris_tolerates_banners_missing_end_tags_and_continuation_lines(read_rows):
    rows = read_rows(
        'Provider: A Publisher\nContent: text/plain; charset="UTF-8"\n\n1.\n'
        "DB  - Index\nTY  - JOUR\nTI  - One\nN2  - First line\n\nCI - 95%\nKW  - a\nb c\n"
        "Y1  - 2019//\nSP  - 5\nEP  - 9\nN1  - x\nN1  - y\nER  -\nLink to the full text\n\n2.\n"
        "TY  - BOOK\nTI  - Two\nLB  - include\nTY  - GEN\nTI  - Three"
    )
    assert rows[0] == {
        "title": "One", "abstract": "First line CI - 95%", "keywords": "a; b c", "year": "2019",
        "pages": "5-9", "record_type": "JOUR", "DB": "Index", "Y1": "2019//", "N1": "x; y",
    }  # fmt: skip
    assert rows[1:] == [
        {"title": "Two", "record_type": "BOOK", "label": "include"},
        {"title": "Three", "record_type": "GEN"},
    ]


@pytest.mark.parametrize(
    ("old", "new"), [("  - ", " - "), ("AB  - ", "AB\xa0\xa0-\xa0"), ("AB  - ", "AB  – ")]
)
def test_ris_with_nonstandard_tag_separator_is_parsed(old, new, read_rows):
    rows = read_rows(render_ris(REFERENCES).replace(old, new))
    assert select_common_columns(rows) == EXPECTED_ROWS


def test_field_requested_by_tag_is_not_also_a_text_column(read_rows):
    [row, _] = read_rows(render_ris(REFERENCES), features=("kw",))
    assert row["KW"] == "Soil" and "keywords" not in row


def test_pubmed_formats_give_mesh_descriptors_and_section_labels(read_rows):
    xml = RENDERERS["pubmed_xml"](REFERENCES).replace(
        "<AbstractText>", "<AbstractText Label='AIM'>"
    )
    xml_row, medline_row = read_rows(xml)[1], read_rows(RENDERERS["medline"](REFERENCES))[1]
    for row in (xml_row, medline_row):
        assert (row["PMID"], row["MH"], row["mesh"]) == ("2", "*Soil/chemistry", "Soil")
    assert xml_row["abstract"] == f"AIM: {REFERENCES[1].abstract}"
    assert "cited" not in xml_row["AID"]


def test_xml_entities_are_not_resolved(read_rows, tmp_path):
    (secret_path := tmp_path / "secret.txt").write_text("hidden")
    doctype = f'<!DOCTYPE xml [<!ENTITY a SYSTEM "{secret_path.as_uri()}"><!ENTITY b "inner">]>'
    rows = read_rows(
        f"{doctype}<xml><records><record><title>&a; &b;</title></record></records></xml>"
    )
    assert rows == [{"title": "&a; &b;"}]


@pytest.mark.parametrize("name", ["pubmed_xml", "endnote_xml", "csl_json", "bibtex"])
def test_truncated_export_is_rejected(name, read_rows):
    with pytest.raises(DataError, match="is not valid"):
        read_rows(RENDERERS[name](REFERENCES)[:-40])


def test_bibtex_expands_macros_and_converts_latex(read_rows):
    rows = read_rows(
        r"""Exported from a database
        @string{jn = "Field"}
        @comment{jabref-meta: databaseType:bibtex;}
        % @article{old, title = {Commented out}}
        @inproceedings(key,
          Title = "{\"U}ber \emph{Stra\ss e}: $\alpha$ \& {C#}, 5\%, \v{S}ar\'{\i}k, {\o}--\c c",
          % note = {commented out},
          author = {M{\"u}ller, J. and {Soil and Water Group}}, booktitle = jn # { Notes},
          date = {2021-03}, pages = {5--9}, url = {https://example.org/~a\_b},
          abstract = {Up 5
             % in all}, groups = {a}, groups = {b}
        )"""
    )
    assert rows == [{
        "title": "Über Straße: α & C#, 5%, Šarík, ø–ç", "abstract": "Up 5 % in all",
        "authors": "Müller, J.; Soil and Water Group", "year": "2021", "journal": "Field Notes",
        "pages": "5-9", "url": "https://example.org/~a_b", "record_type": "inproceedings",
        "citation_key": "key", "date": "2021-03", "groups": "a; b",
    }]  # fmt: skip


def test_exponential_bibtex_macros_are_rejected(read_rows):
    macros = "".join(f"@string{{m{index + 1} = m{index} # m{index}}}\n" for index in range(50))
    with pytest.raises(DataError, match="over 20 MB"):
        read_rows(macros)


def test_wos_row_with_extra_cell_is_rejected(read_rows):
    with pytest.raises(DataError, match="line 2 has more values than the 4 columns"):
        read_rows("PT\tAU\tTI\tSO\nJ\tDoe\tSplit\ttitle\tJournal\t\n")


def test_wos_quotes_are_literal_unless_they_enclose_whole_cells(read_rows):
    rows = read_rows(
        'Search results\n\nPT\tTI\tAB\tPY\nJ\t"Open quote\t"Soil" matters\t2020\t\n'
        '"J"\t"Two\nlines"\t"A\t""tab"""\t"2021"\t""\n'
    )
    assert [(row["title"], row["abstract"], row["year"]) for row in rows] == [
        ('"Open quote', '"Soil" matters', "2020"),
        ("Two\nlines", 'A\t"tab"', "2021"),
    ]


def test_tables_and_documents_that_quote_a_record_are_not_exports(read_rows, tmp_path):
    for name in ("ris", "bibtex", "medline"):
        export = RENDERERS[name](REFERENCES)
        table = format_csv([("text", "label"), (f"See\n{export}", "a")])
        assert [row["label"] for row in read_rows(table, "a.csv")] == ["a"]
        for file_name, text in {"a.md": "# Notes\n", "a.txt": "A sentence.\n" * 20}.items():
            (path := tmp_path / file_name).write_text(text + export)
            [document] = read_batches(path, ReadOptions(), text_is_document=True)
            assert document.files == [path]
    items = [{"type": "bug", "title": "Crash", "author": "Ann"}]
    assert read_rows(json.dumps(items), "a.json") == items


def test_model_trained_on_sheet_predicts_every_format(cli, tmp_path):
    rows = [(item.title, item.abstract, "any", *item.keywords) for item in LABELLED_REFERENCES]
    write_csv(tmp_path / "a.csv", [("Title", "Abstract", "Keywords", "label"), *rows])
    cli("train", "a.csv", "-o", "a.classmark", "--effort", "fast")
    references = [item._replace(keywords=()) for item in LABELLED_REFERENCES]
    for name, render_export in RENDERERS.items():
        (tmp_path / f"{name}.txt").write_text(render_export(references), "utf-8")
    table = cli("predict", "a.classmark", *(f"{name}.txt" for name in RENDERERS)).table
    assert table["predicted"].to_list() == [label for _, label in ROWS] * len(RENDERERS)


def test_wos_tag_is_label_column(tmp_path):
    text = render_wos_tabs(LABELLED_REFERENCES).replace("\tDE\t", "\tWC\t")
    (path := tmp_path / "savedrecs.txt").write_text(text, "utf-16")
    texts, labels = classmark.read(path)
    assert (texts.columns, labels) == (["title", "abstract"], [label for _, label in ROWS])


@pytest.mark.parametrize("label", ["keywords", "KW"])
def test_keywords_as_label_are_multi_label(label, tmp_path):
    (path := tmp_path / "a.ris").write_text(render_ris(REFERENCES), "utf-8")
    texts, labels = classmark.read(path, label=label)
    assert texts.columns == ["title", "abstract"]
    assert labels == [["Soil"], ["Optics", "Beam shaping"]]


@pytest.mark.parametrize(
    "template",
    [
        "{0}. Field Notes. 2020;1:2.\n\nSoil.\n\nAn abstract.\n\nPMID: {0} [Indexed]\n\n\n",
        "{0}: Doe A. Soil. Field Notes. 2020;1:2. PMID:\n{0}; PMCID: PMC1.\n\n",
    ],
)
def test_untagged_pubmed_list_is_not_read_as_one_document(template, tmp_path):
    (path := tmp_path / "a.txt").write_text(template.format(1) + template.format(2))
    with pytest.raises(DataError, match="with the format 'PubMed'"):
        list(read_batches(path, ReadOptions(), text_is_document=True))
    path.write_text(template.format(1))
    assert next(read_batches(path, ReadOptions(), text_is_document=True)).files == [path]


def test_csv_text_that_starts_like_ris_type_tag_is_not_ris(read_rows):
    rows = read_rows("text,label\nTY - great service,praise\nUK - no delivery,fault\n", "a.csv")
    assert [row["label"] for row in rows] == ["praise", "fault"]


def test_journal_is_label_only_if_named(tmp_path):
    references = [Reference(text, "An abstract.", (), journal=label) for text, label in ROWS]
    (path := tmp_path / "a.ris").write_text(render_ris(references))
    with pytest.raises(DataError, match=r"no labels found.*--label journal"):
        classmark.read(path)
    assert classmark.read(path, label="journal")[1] == [label for _, label in ROWS]
