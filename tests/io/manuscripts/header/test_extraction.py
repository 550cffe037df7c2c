import unicodedata
from dataclasses import replace

import pytest
from headers import compute_field_accuracies
from support.papers import (
    RENDERERS,
    Paper,
    build_column,
    build_first_page,
    build_pdf,
    get_header_fields,
    render_docx,
    render_html,
    render_markdown,
    render_text,
)

PAPER = Paper()
VIETNAMESE = Paper(
    "Nghiên cứu ảnh hưởng của phân bón đến năng suất lúa",
    ("Nguyễn Văn Mẫu", "Trần Thị Thử"),
    "Chúng tôi so sánh ba mức phân bón trên ruộng lúa trong hai vụ và đo năng suất của từng ô.",
    ("lúa", "phân bón"),
    ("Tóm tắt", "Từ khóa", "Giới thiệu"),
    "Trường Đại học Ví Dụ",
)
TURKISH = Paper(
    "Buğday Veriminde Sulama Sıklığının Etkisi",
    ("Ayşe Örnek", "İlker Deneme"),
    "Bu çalışmada üç sulama sıklığı iki yıl boyunca karşılaştırılmış ve verim ölçülmüştür.",
    ("buğday", "sulama"),
    ("ÖZET", "Anahtar Kelimeler", "GİRİŞ"),
    "Örnek Üniversitesi",
)
GERMAN = replace(PAPER, labels=("Zusammenfassung", "Schlüsselwörter", "Einleitung"))
CHINESE = Paper(
    "灌溉频率对小麦产量的影响研究",
    ("张三", "李小四"),
    "本文在两个生长季内比较了三种灌溉频率，并测定了各小区的小麦产量与土壤含水量。",
    ("小麦", "灌溉"),
    ("摘 要", "关键词", "引言"),
    "示例大学农学院",
)


@pytest.mark.parametrize("render", RENDERERS)
def test_header_and_text_are_extracted_from_every_format(extract, render):
    manuscript = extract(render(PAPER))
    assert get_header_fields(manuscript) == get_header_fields(PAPER)
    assert PAPER.body.strip() in manuscript.text


@pytest.mark.parametrize("render", [render_docx, render_html, render_markdown, render_text])
@pytest.mark.parametrize(
    "paper", [VIETNAMESE, TURKISH, GERMAN, CHINESE], ids=lambda paper: paper.labels[0]
)
def test_header_is_extracted_in_other_languages(extract, paper, render):
    assert get_header_fields(extract(render(paper))) == get_header_fields(paper)


def test_decomposed_accents_and_no_break_spaces_are_normalized(extract):
    text = unicodedata.normalize("NFD", render_markdown(VIETNAMESE).decode()).replace(" ", "\u00a0")
    assert get_header_fields(extract(text.encode())) == get_header_fields(VIETNAMESE)


def test_chinese_pdf_with_unembedded_font_is_parsed(extract):
    font = "STSong-Light"
    page = [
        (150, 760, font, 18, CHINESE.title),
        (220, 730, font, 12, "张\u3000三\u3000李小四"),
        *build_column(f"摘要：{CHINESE.abstract}", 60, 700, 25, font),
        (60, 660, font, 10, "关键词：小麦；灌溉"),
    ]
    assert get_header_fields(extract(build_pdf([page]))) == get_header_fields(CHINESE)


def test_missing_fields_are_none(extract):
    letter = "Dear editor,\n\n" + PAPER.body + "\n\n" + PAPER.body
    assert get_header_fields(extract(letter.encode())) == (None, None, None, None)
    page = [item for item in build_first_page(PAPER) if not 550 < item[1] < 640]
    assert get_header_fields(extract(build_pdf([page]))) == (
        PAPER.title,
        list(PAPER.authors),
        None,
        None,
    )


def test_unlabelled_abstract_is_found(extract):
    page = [item for item in build_first_page(PAPER) if item[4] != "Abstract"]
    assert get_header_fields(extract(build_pdf([page]))) == get_header_fields(PAPER)


def test_abstract_continues_across_page_break(extract):
    page_one = [item for item in build_first_page(PAPER) if item[1] > 600]
    page_two = [
        (x, y + 150, *attributes) for x, y, *attributes in build_first_page(PAPER) if y <= 600
    ]
    footer = (60, 40, "Times-Roman", 7, "Printed for testing only")
    assert get_header_fields(
        extract(build_pdf([[*page_one, footer], page_two]))
    ) == get_header_fields(PAPER)


def test_abstract_and_keywords_match_title_language(extract):
    english_html = (
        f"<p>Abstract: {PAPER.abstract}</p><p>{PAPER.keyword_line}</p><p>Tóm tắt".encode()
    )
    paper = replace(VIETNAMESE, abstract=f"{VIETNAMESE.title}. {VIETNAMESE.abstract}")
    content = render_html(paper).replace("<p>Tóm tắt".encode(), english_html)
    assert get_header_fields(extract(content)) == get_header_fields(paper)


def test_accuracy_on_real_manuscripts_meets_targets(public_data):
    accuracy = compute_field_accuracies(public_data / "manuscripts")
    assert accuracy["title"] >= 95
    assert accuracy["abstract"] >= 90
    assert accuracy["authors"] >= 85
