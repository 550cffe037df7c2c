"""Render references as each bibliographic format. Test modules and benchmarks share these."""

import json
import textwrap
from html import escape
from typing import NamedTuple


class Reference(NamedTuple):
    title: str
    abstract: str
    keywords: tuple[str, ...]
    authors: tuple[str, ...] = ("Doe, Ann", "Roe, Béla")
    year: str = "2020"
    journal: str = "Field Notes"
    doi: str = "10.1000/a_1"

    @property
    def row(self):
        return {
            name: "; ".join(value) if isinstance(value, tuple) else value
            for name, value in self._asdict().items()
        }


def wrap_text(text, indent):
    return ("\n" + " " * indent).join(textwrap.wrap(text, 60, break_on_hyphens=False))


def format_items(template, items):
    return "".join(map(template.format, items))


def render_ris(references):
    return "".join(
        f"TY  - JOUR\nT1  - {item.title}\n"
        + format_items("AU  - {}\n", item.authors)
        + format_items("KW  - {}\n", item.keywords)
        + f"PY  - {item.year}/05/01/\nAB  - {item.abstract}\nJF  - {item.journal}\n"
        + f"DO  - {item.doi}\nER  - \n\n"
        for item in references
    )


def render_medline(references):
    return "".join(
        f"\nPMID- {number}\nOWN - NLM\nDP  - {item.year} May\nTI  - {wrap_text(item.title, 6)}\n"
        + f"LID - {item.doi} [doi]\nAB  - {wrap_text(item.abstract, 6)}\n"
        + format_items("FAU - {}\nAU  - Short A\n", item.authors)
        + f"JT  - {item.journal}\nMH  - *Soil/chemistry\n"
        + format_items("OTO - NOTNLM\nOT  - {}\n", item.keywords)
        for number, item in enumerate(references, 1)
    )


def render_pubmed_xml(references):
    author = "<Author><LastName>{0[0]}</LastName><ForeName>{0[1]}</ForeName></Author>"
    articles = "".join(
        f"<PubmedArticle><MedlineCitation><PMID>{number}</PMID><Article><Journal><JournalIssue>"
        f"<PubDate><Year>{item.year}</Year><Month>May</Month></PubDate></JournalIssue>"
        f"<Title>{item.journal}</Title></Journal><ArticleTitle><i>{escape(item.title)}</i>"
        f"</ArticleTitle><Abstract><AbstractText>{escape(item.abstract)}</AbstractText></Abstract>"
        f"<AuthorList>{format_items(author, (name.split(', ') for name in item.authors))}"
        "</AuthorList></Article><MeshHeadingList><MeshHeading><DescriptorName MajorTopicYN='Y'>"
        "Soil</DescriptorName><QualifierName>chemistry</QualifierName></MeshHeading>"
        f"</MeshHeadingList><KeywordList>{format_items('<Keyword>{}</Keyword>', item.keywords)}"
        "</KeywordList></MedlineCitation><PubmedData><ArticleIdList><ArticleId IdType='doi'>"
        f"{item.doi}</ArticleId></ArticleIdList><ReferenceList><Reference><ArticleIdList>"
        "<ArticleId IdType='doi'>10.1/cited</ArticleId></ArticleIdList></Reference>"
        "</ReferenceList></PubmedData></PubmedArticle>\n"
        for number, item in enumerate(references, 1)
    )
    prolog = '<?xml version="1.0" ?>\n<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//EN" "pubmed.dtd">'
    return f"{prolog}\n<PubmedArticleSet>\n{articles}</PubmedArticleSet>"


def render_wos_tagged(references):
    records = "".join(
        "PT J\nAU "
        + "\n   ".join(item.authors)
        + f"\nTI {wrap_text(item.title, 3)}\nSO {item.journal}\nDE {'; '.join(item.keywords)}\n"
        + f"AB {item.abstract}\nPY {item.year}\nDI {item.doi}\nER\n\n"
        for item in references
    )
    return f"FN Clarivate Analytics Web of Science\nVR 1.0\n{records}EF\n"


def render_wos_tabs(references):
    rows = ("J\t" + "\t".join(item.row.values()) + "\t\t\n" for item in references)
    return "PT\tTI\tAB\tDE\tAU\tPY\tSO\tDI\tUT\n" + "".join(rows)


def render_bibtex(references):
    return "% Encoding: UTF-8\n" + "".join(
        f"@Article{{doe2020,\n  title = {{{{{item.title}}}}},\n  year = {item.year},\n"
        f"  author = {{{' and '.join(item.authors)}}},\n  journal = {{{item.journal}}},\n"
        f"  abstract = {{{wrap_text(item.abstract, 4)}}},\n  doi = {{{item.doi}}},\n"
        f"  keywords = {{{', '.join(item.keywords)}}},\n}}\n\n"
        for item in references
    )


def render_endnote_xml(references):
    author = "<author><style face='normal'>{}</style></author>"
    records = "".join(
        "<record><ref-type name='Journal Article'>17</ref-type><contributors><authors>"
        f"{format_items(author, item.authors)}</authors></contributors><titles><title><style>"
        f"{escape(item.title[:3])}</style><style face='italic'>{escape(item.title[3:])}</style>"
        f"</title><secondary-title>{item.journal}</secondary-title></titles><keywords>"
        f"{format_items('<keyword>{}</keyword>', item.keywords)}</keywords><dates><year>"
        f"{item.year}</year></dates><abstract>{escape(item.abstract)}</abstract>"
        f"<electronic-resource-num>{item.doi}</electronic-resource-num></record>"
        for item in references
    )
    return f'<?xml version="1.0" encoding="UTF-8" ?><xml><records>{records}</records></xml>'


def render_refer(references):
    return "".join(
        "%0 Journal Article\n"
        + format_items("%A {}\n", item.authors)
        + f"%T {item.title}\n%J {item.journal}\n%D {item.year}\n%R {item.doi}\n%K "
        + format_items("{}\n", item.keywords)
        + f"\n%X {wrap_text(item.abstract, 0)}\n\n"
        for item in references
    )


def render_csl_json(references):
    keys = "family", "given"
    items = [
        {
            "type": "article-journal",
            "title": item.title,
            "abstract": item.abstract,
            "keyword": ", ".join(item.keywords),
            "author": [dict(zip(keys, name.split(", "), strict=True)) for name in item.authors],
            "issued": {"date-parts": [[int(item.year), 5]]},
            "container-title": item.journal,
            "DOI": item.doi,
        }
        for item in references
    ]
    return json.dumps(items, ensure_ascii=False, indent=1)


def render_html_table(references):
    rows = [Reference._fields, *(item.row.values() for item in references)]
    lines = (f"<tr>{format_items('<td>{}</td>', map(escape, row))}</tr>\n" for row in rows)
    return f"<html><body><table>{''.join(lines)}</table></body></html>"


RENDERERS = {
    "ris": render_ris,
    "medline": render_medline,
    "pubmed_xml": render_pubmed_xml,
    "wos_tagged": render_wos_tagged,
    "wos_tabs": render_wos_tabs,
    "bibtex": render_bibtex,
    "endnote_xml": render_endnote_xml,
    "refer": render_refer,
    "csl_json": render_csl_json,
}
"""By the name of the format's row in `READERS`."""

REFERENCES = [
    Reference(
        "Crème & soil", '"Yield" rose 5% at p < 0.05, ' + "in wet plots " * 9 + "too.", ("Soil",)
    ),
    Reference("Laser mirrors", "A cavity costs $5 or $6.", ("Optics", "Beam shaping")),
]
