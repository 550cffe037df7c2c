"""PubMed exports: MEDLINE text (`.nbib`) and XML. Both use MEDLINE's tags as field names."""

import re
from collections.abc import Iterator
from typing import Any

from classmark.core.errors import DataError
from classmark.io.formats.bibliographic import records
from classmark.io.formats.bibliographic.records import Record
from classmark.io.formats.bibliographic.tagged_lines import parse_tagged_lines
from classmark.io.formats.bibliographic.xml_elements import get_text, iterate_elements, strip_prolog
from classmark.io.formats.input_source import InputSource
from classmark.io.formats.record_stream import RecordStream
from classmark.io.formats.signatures import read_prefix
from classmark.io.tables.table import Table

_COLUMN_FIELDS = {
    "title": ("TI", "BTI"),
    "abstract": ("AB", "OAB"),
    "keywords": ("OT",),
    "authors": ("FAU", "AU", "CN"),
    "year": ("DP",),
    "journal": ("JT", "TA"),
    "volume": ("VI",),
    "issue": ("IP",),
    "pages": ("PG",),
    "doi": ("doi",),
    "issn": ("IS",),
    "publisher": ("PB",),
    "language": ("LA",),
}
_TAG_PATTERN = re.compile(r"(?=.{4}-)([A-Z][A-Z0-9]{1,3}) *-")
_SIGNATURE_PATTERN = re.compile(r"(?m)^(PMID|OWN )- .*\n+[A-Z][A-Z ]{3}- ")  # ERIC has no PMID
_DISPLAY_TEXT_PATTERN = re.compile(r"(?s)\s*1[.:] .{,20000}?\bPMID:\s\d+.{,500}?\n\n2[.:] ")
_XML_RECORD_TAGS = ("PubmedArticle", "PubmedBookArticle")
_XML_PATHS = {
    "PMID": "*/PMID",
    "TI": "*/Article/ArticleTitle | */ArticleTitle",
    "TT": "*/Article/VernacularTitle",
    "BTI": "*/Book/BookTitle",
    "AB": "*/Article/Abstract/AbstractText | */Abstract/AbstractText",
    "OAB": "*/OtherAbstract/AbstractText",
    "CI": "*/Article/Abstract/CopyrightInformation",
    "FAU": "(*/Article | * | */Book)/AuthorList[not(@Type = 'editors')]/Author",
    "AD": "*/Article/AuthorList/Author/AffiliationInfo/Affiliation",
    "DP": "*/Article/Journal/JournalIssue/PubDate | */Book/PubDate",
    "JT": "*/Article/Journal/Title",
    "TA": "*/MedlineJournalInfo/MedlineTA",
    "JID": "*/MedlineJournalInfo/NlmUniqueID",
    "PL": "*/MedlineJournalInfo/Country",
    "IS": "*/Article/Journal/ISSN",
    "VI": "*/Article/Journal/JournalIssue/Volume",
    "IP": "*/Article/Journal/JournalIssue/Issue",
    "PG": "*/Article/Pagination/MedlinePgn",
    "PB": "*/Book/Publisher/PublisherName",
    "LA": "*/Article/Language | */Language",
    "PT": "*/Article/PublicationTypeList/PublicationType | */PublicationType",
    "GR": "*/Article/GrantList/Grant",
    "RN": "*/ChemicalList/Chemical/NameOfSubstance",
    "SB": "*/CitationSubset",
    "MH": "*/MeshHeadingList/MeshHeading",
    "OT": "*/KeywordList/Keyword",
    "COIS": "*/CoiStatement",
    "PST": "*/PublicationStatus",
    "LID": "*/Article/ELocationID",
    "AID": "*/ArticleIdList/ArticleId",
}


def is_medline(source: InputSource) -> bool:
    """Return whether `source` starts with a MEDLINE record."""
    match = _SIGNATURE_PATTERN.search(prefix := read_prefix(source))
    return bool(match and records.is_export_preamble(prefix[: match.start()], source))


def validate_is_not_display_text(source: InputSource) -> None:
    """Raise `DataError` if `source` is PubMed's untagged "Abstract" or "Summary" text."""
    if _DISPLAY_TEXT_PATTERN.match(read_prefix(source)):
        raise DataError(
            f"{source.name} lists several PubMed records without field tags. "
            "Save them from PubMed again with the format 'PubMed'."
        )


def read_medline(source: InputSource) -> Iterator[Table]:
    """Yield the records of the MEDLINE text `source` in batches."""
    start_tag = "PMID" if "PMID- " in read_prefix(source) else "OWN"
    return records.read_records(
        source,
        lambda stream: parse_tagged_lines(stream.iterate_lines(), _TAG_PATTERN, start_tag, ()),
        _COLUMN_FIELDS,
        _derive_fields,
    )


def is_xml(source: InputSource) -> bool:
    """Return whether the root element of `source` is a PubMed article or a set of them."""
    return strip_prolog(read_prefix(source)).startswith(("<PubmedArticle", "<PubmedBookArticle"))


def read_xml(source: InputSource) -> Iterator[Table]:
    """Yield the records of the PubMed XML `source` in batches."""
    return records.read_records(source, _parse_xml, _COLUMN_FIELDS, _derive_fields)


def _derive_fields(record: Record) -> Record:
    """Add the DOI, and the MeSH descriptors without their qualifiers and major-topic marks."""
    identifiers = (value for tag, value in record if tag in ("AID", "LID"))
    dois = [value.removesuffix(" [doi]") for value in identifiers if value.endswith(" [doi]")]
    descriptors = [value.partition("/")[0].lstrip("*") for tag, value in record if tag == "MH"]
    return record + [("doi", doi) for doi in dois[:1]] + [("mesh", name) for name in descriptors]


def _parse_xml(stream: RecordStream) -> Iterator[Record]:
    from lxml import etree

    selectors = {tag: etree.XPath(path) for tag, path in _XML_PATHS.items()}
    for article in iterate_elements(stream, _XML_RECORD_TAGS):
        yield [
            (tag, _format_element(tag, element))
            for tag, select_elements in selectors.items()
            for element in select_elements(article)
        ]


def _format_element(tag: str, element: Any) -> str:
    """Return `element` as MEDLINE text formats the field `tag`."""
    if tag == "FAU":
        names = (
            get_text(element.find(name)) for name in ("LastName", "ForeName", "CollectiveName")
        )
        return ", ".join(filter(None, names))
    if tag == "MH":
        return "/".join(
            "*" * (part.get("MajorTopicYN") == "Y") + get_text(part) for part in element
        )
    if tag in ("DP", "GR"):
        return (" " if tag == "DP" else "/").join(map(get_text, element))
    if tag in ("AID", "LID"):
        return f"{get_text(element)} [{element.get('IdType') or element.get('EIdType')}]"
    section = element.get("Label")
    return f"{section}: {get_text(element)}" if section else get_text(element)
