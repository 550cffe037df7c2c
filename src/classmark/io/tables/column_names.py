"""Column name normalization, and the standard names of text and label columns."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from enum import Enum, auto


def normalize_name(name: str) -> str:
    """Return a key for `name` that ignores letter case, spacing and Unicode normal form."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("i\u0307", "i")
    return " ".join(folded.replace("ı", "i").replace("\u200b", "").split())


def normalize_column_name(name: str) -> str:
    """Return `normalize_name(name)` without whitespace, underscores, hyphens or BOMs."""
    return re.sub(r"[\s_\-\ufeff]+", "", normalize_name(name))


def get_leaf_key(name: str) -> str:
    """Return the normalized last part of the dotted `name`, such as `text` for `data.text`."""
    return normalize_column_name(name.rpartition(".")[2])


def filter_names(names: Iterable[str], normalized_names: Collection[str]) -> list[str]:
    """Return the `names` whose normalized form is in `normalized_names`."""
    return [name for name in names if normalize_column_name(name) in normalized_names]


def _parse_names(names: str) -> tuple[str, ...]:
    return tuple(normalize_column_name(name) for name in names.split())


# Listed in concatenation order, so that the column order of a file does not affect the text.
TITLE_NAMES = _parse_names(
    "title headline article_title document_title primary_title review_title short_description"
    " email_subject ticket_subject subject_line titre titel título başlık tiêu_đề 标题"
)
BODY_NAMES = _parse_names(
    "abstract summary description text body content full_text message sentence question review"
    " abstract_note ticket_description email_body message_body review_text review_body comment_text"
    " tweet utterance résumé zusammenfassung resumen özet tóm_tắt 摘要"
    " texte texto metin nội_dung văn_bản 文本 内容 正文"
)
KEYWORD_NAMES = _parse_names("keywords author_keywords anahtar_kelimeler từ_khóa 关键词")
TEXT_NAMES = TITLE_NAMES + BODY_NAMES + KEYWORD_NAMES
# Often written while labelling, so joining one to the text would leak the label.
NOTE_NAMES = _parse_names(
    "comment comments note notes remark remarks commentaire kommentar comentario yorum ghi_chú 备注"
)
SUBJECT_NAMES = _parse_names("subject betreff objet asunto konu 主题")
"""Either a class or the title of a message."""
QUEUE_NAMES = _parse_names("queue team department group assignment_group type ticket_type")
_DATE_NAME_PATTERN = re.compile(
    r"(^| )(date|datetime|timestamp|year|month|week|day|weekday|quarter|datum|fecha|tarih|ngày)$"
    r"|^(date|time|created|updated|modified|日期)($| (at|on|of|time|created|added|modified)\b)"
)

# In descending priority. Two columns with names from the same group are ambiguous.
LABEL_NAME_GROUPS = (
    _parse_names("label labels"),
    _parse_names(
        "class category categories topic topics target intent field sentiment subject tag tags"
        " catégorie kategorie categoría kategori etiket konu nhãn chủ_đề 标签 类别 分类"
    ),
)
_STANDARD_NAMES = frozenset(TEXT_NAMES).union(["comment"], *LABEL_NAME_GROUPS)

OUTPUT_PREFIX = "classmark_"
FILLED_COLUMN = OUTPUT_PREFIX + "filled"
"""The column in which `predict --fill` repeats each label that it wrote."""
_OUTPUT_NAME_PATTERN = re.compile(
    r"(classmark)*((predicted|confidence)\d*|probability.+|status|explanation(weights)?|error)"
    r"|(classmark)*(predictedname\d*|(predicted|ok)path)|classmarkfilled"
)


class TextRole(Enum):
    """The part of a text that a column contains. Columns with one role can replace each other."""

    TITLE = auto()
    BODY = auto()
    KEYWORDS = auto()
    NOTE = auto()


_TEXT_ROLES = (
    dict.fromkeys(TITLE_NAMES + SUBJECT_NAMES, TextRole.TITLE)
    | dict.fromkeys(KEYWORD_NAMES, TextRole.KEYWORDS)
    | dict.fromkeys(NOTE_NAMES, TextRole.NOTE)
)


def get_text_role(name: str) -> TextRole:
    """Return the role of a text column called `name`; `BODY` unless the name implies another."""
    return _TEXT_ROLES.get(get_leaf_key(name), TextRole.BODY)


def is_date_name(name: str) -> bool:
    """Return whether `name` denotes a date, as `Publication Year` and `createdAt` do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.\-]", " ", name)
    return bool(_DATE_NAME_PATTERN.search(normalize_name(words)))


def is_output_name(name: str) -> bool:
    """Return whether `predict` writes a column called `name`."""
    return bool(_OUTPUT_NAME_PATTERN.fullmatch(normalize_column_name(name)))


def score_header_row(row: Iterable[object], requested_names: Iterable[str]) -> int:
    """Return `row`'s header score: 2 per name in `requested_names`, 1 per other standard name."""
    names = (cell for cell in row if isinstance(cell, str) and len(cell) < 500)
    keys = set(map(normalize_column_name, names))
    requested_keys = keys & set(map(normalize_column_name, requested_names))
    return 2 * len(requested_keys) + len((keys - requested_keys) & _STANDARD_NAMES)
