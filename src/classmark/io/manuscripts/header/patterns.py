"""Regular expressions for the parts of a header, in every supported language."""

import re


def _compile_label(names: str) -> re.Pattern[str]:
    """Return a pattern for one of the comma-separated `names`, optionally letter-spaced.

    The group `name` captures it, and the group `separator` any punctuation that follows.
    """
    labels = sorted(("".join(name.split()) for name in names.split(",")), key=len, reverse=True)
    alternatives = (r"[ \t\u3000]{0,4}".join(map(re.escape, label)) for label in labels)
    return re.compile(
        rf"[\[【〔\s]*(?P<name>{'|'.join(alternatives)})(?-i:(?![a-zà-ÿа-яğışạ-ỹ]))"
        r"[\]】〕]?(?P<separator>\s*[:：.—–\-|│]+)?\s*",
        re.IGNORECASE,
    )


def _compile_multiline(source: str) -> re.Pattern[str]:
    """Compile `source` case-insensitively, after removing its line breaks and indentation."""
    return re.compile(re.sub(r"\n *", "", source), re.IGNORECASE)


ABSTRACT_LABEL = _compile_label(
    """abstract, summary, synopsis, résumé, zusammenfassung, kurzfassung, resumen, resumo, resum,
    riassunto, sommario, samenvatting, streszczenie, abstrakt, sammanfattning, sammendrag,
    tiivistelmä, rezumat, περίληψη, аннотация, резюме, анотація, özet, özetçe, öz, tóm tắt,
    摘要, 内容摘要, 中文摘要, 提要, 内容提要"""
)
KEYWORDS_LABEL = _compile_label(
    """keywords, keyword, key-words, keywords and phrases, additional key words and phrases,
    index terms, key terms, author keywords, mots-clés, mots clés, mots-clefs, schlüsselwörter,
    schlagwörter, stichwörter, palabras clave, palabras-clave, palabras claves, palavras-chave,
    palavras chave, parole chiave, trefwoorden, słowa kluczowe, klíčová slova, nyckelord,
    λέξεις κλειδιά, ключевые слова, ключові слова, anahtar kelimeler, anahtar sözcükler, từ khóa,
    từ khoá, 关键词, 关键字, 關鍵詞, 關鍵字"""
)
TITLE_LABEL = _compile_label(
    "title, article title, manuscript title, full title, 题目, başlık, titre, titel"
)
AUTHORS_LABEL = _compile_label(
    "authors, author, author(s), by, 作者, yazarlar, tác giả, auteurs, autoren"
)

INTRODUCTION = _compile_multiline(
    r"""(?:(?:\d{1,2}|[IVX]{1,3})\s*[.|)、]?\s*)?(?:introduction|einleitung|introducción|introdução
    |introduzione|inleiding|wstęp|введение|g[iİ]r[iİ]ş|giới thiệu|mở đầu|đặt vấn đề|引\s*言|前\s*言
    |绪\s*论|contents|table of contents|main text)\b"""
)
NUMBERED_HEADING = re.compile(r"(?:[01]|I)(?:\.[01])?\s*[.|)、]?\s+[^\W\d_a-z]|一、")
# The section headings of a structured abstract.
SECTION = _compile_multiline(
    r"""(?:background|context|introduction|objectives?|aims?|purpose|rationale|importance|motivation
    |(?:materials?|patients|subjects) (?:and|&) methods?|method(?:s|ology)?|(?:study )?design
    |settings?|participants|interventions?|measurements|case (?:presentation|report)|discussion
    |(?:main |principal )?(?:results?|findings|outcomes?)|conclusions?|interpretation|significance
    |limitations|implications|trial registration|amaç|yöntem|bulgular|sonuç|mục tiêu|phương pháp
    |kết quả|kết luận)\b"""
)
CONCLUSION = re.compile(r"\b(?:Conclusions?|CONCLUSIONS?|Interpretation|Sonuç|Kết luận)\b")
# Notices that are printed next to an abstract but are not part of it.
BOILERPLATE = _compile_multiline(
    r"""©|[ª&]\s*20\d\d|\(c\) ?\d{4}|copyright\b|citation\s*:|(?:how )?to cite\b|doi\s*[:：]
    |(?:please )?cite (?:this|as)\b|https?://|\*?\s*correspond(?:ence|ing author)|e-?mail\b
    |(?:manuscript )?(?:received|accepted|submitted|published)\b\s*
    (?:[:\d]|on\b|online|for\b|[a-z]+\.? \d)
    |this (?:is an open.access|(?:article|work) is (?:licensed|distributed))|permission to make
    |abbreviations\s*:|(?:academic |handling )?editor\s*:|funding\s*:|\(?continued (?:on|from)
    |jel\b|pacs\b|msc\b|(?:\d{4} )?mathematics subject|ams subject|ccs concepts|general terms
    |categories and subject|acm reference|subjects?\s+(?:areas?|terms)|article (?:info|history)
    |electronic supplementary|running (?:title|head)|中图法?分类号|文献标[识志]码|文章编号
    |收稿日期|基金项目|ngày nhận"""
)
JOURNAL_HEADER = _compile_multiline(
    r"""\b(?:journal|proceedings|transactions|revista|revue|zeitschrift|dergisi|tạp chí)\b
    (?! (?:club|article|entr))|\b(?:issn|isbn|doi|arxiv|vol\.|volume \d|pp\.|preprint|homepage)
    |www\.|https?:|©|@|学报|第\s*\d+\s*[卷期]"""
)
# A block that consists only of these words states the article type.
ARTICLE_TYPE = _compile_multiline(
    r"""(?:(?:original|research|review|articles?|paper|short|brief|full|length|regular|case|report
    |study|open|access|communication|letter|editorial|note|technical|data|methodology|protocol
    |commentary|perspective|special|issue|accepted|author|manuscript|draft|title page|cover page
    |systematic|mini|invited|rapid|clinical|araştırma|makalesi)\b\W*)+"""
)
INSTITUTION = _compile_multiline(
    r"""\b(?:univers[ie]|üniversite|uniwersytet|institu[tc]|istituto|enstitü|depart[ae]?ment|départe
    |dipartimento|facult[yéa]|faculdade|fakült|colleg[ei]|hospital|hôpital|hastane|clinic|laborat
    |observat|academy|ministry|council|foundation|society|corporation|company|gmbh|publish|agency
    |engineering|technolog|program|museum|campus|avenue|republic|bölümü|trường đại|đại học)
    |\b(?:dept|school|labs?|cent(?:er|re|ro|ral)|division|unit|inc|ltd|research|press|sciences?
    |medic(?:ine|al)|group|street|road|viện|usa|u\.s\.a|uk|united (?:states|kingdom)|china)\b
    |大学|学院|研究|实验室|公司|中心|医院"""
)
CITATION = re.compile(r"\[\d+[\],–-]|[A-Z][a-z]+(?: et al\.)?,? \(?(?:19|20)\d\d[a-z]?[);]")
