import gzip
import json

import pytest
from support.samples import format_csv

import classmark
from classmark import DataError

NAMES = {
    f"http://example.org/{index}": name for index, name in enumerate(["Crème", "Sport", "Art"])
}
FOOD, SPORT, ART = NAMES
ROWS = [
    ("No subjects, so far", None),
    ('"Soup, with an open quote', [FOOD]),
    ("crème, goal, paint", [FOOD, SPORT, ART]),
    ('a canvas of 12"', [ART]),
]


def format_uris(uris, separator=" "):
    return separator.join(f"<{uri}>" for uri in uris or ())


def format_json(text, uris):
    subjects = [{"uri": uri, "label": NAMES[uri]} for uri in uris or ()]
    return json.dumps({"document_id": text[:4], "text": text, "subjects": subjects})


FILES = {
    "spaces.tsv": "".join(f"{text}\t{format_uris(uris)}\n" for text, uris in ROWS),
    "tabs.tsv": "".join(f"{text}\t{format_uris(uris, chr(9))}\r\n" for text, uris in ROWS),
    "brackets.csv": format_csv([("text", "subject_uris"), *((x, format_uris(y)) for x, y in ROWS)]),
    "bare.csv": format_csv(
        [("Subject URIs ", "type", "text"), *((" ".join(y or ()), "book", x) for x, y in ROWS)]
    ),
    "a.jsonl": "\n".join(format_json(*row) for row in ROWS),
}


def read_rows(path):
    texts, labels = classmark.read(path)
    return list(zip(texts.to_series(), labels, strict=True))


@pytest.mark.parametrize(("suffix", "encode"), [("", bytes), (".gz", gzip.compress)])
@pytest.mark.parametrize("name", FILES)
def test_corpus_file_gives_texts_and_uris(name, suffix, encode, tmp_path):
    (path := tmp_path / f"{name}{suffix}").write_bytes(encode(FILES[name].encode()))
    assert read_rows(path) == ROWS


def test_gzipped_file_is_read_across_chunks(tmp_path):
    (path := tmp_path / "a.tsv.gz").write_bytes(gzip.compress(FILES["tabs.tsv"].encode() * 5000))
    assert read_rows(path) == ROWS * 5000


@pytest.mark.parametrize(
    "content", [b"text,label\n", gzip.compress(b"text,label\n", mtime=0)[:-10]]
)
def test_invalid_gzip_file_raises_data_error(content, tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(content)
    with pytest.raises(DataError, match=r"Cannot decompress .*a\.csv\.gz"):
        classmark.read(path)


def test_text_directory_has_labels_from_subject_files(tmp_path):
    subject_files = {
        "1.tsv": f"\ufeff<{FOOD}>\tCrème\r\n\r\n",
        "1.key": "Ignored",
        "2.key": f"Crème\n<{SPORT}>\n<{ART}>\tArt\n",
        "3.key": "Art",
    }
    for name, content in subject_files.items():
        (tmp_path / name).write_bytes(content.encode())
    for index, (text, _) in enumerate(ROWS):
        (tmp_path / f"{index}.txt").write_bytes(text.encode())
    assert read_rows(tmp_path) == ROWS


def test_subject_without_uri_is_labelled_by_name_with_a_warning(tmp_path, caplog):
    records = [
        {"text": "a", "subjects": [{"uri": FOOD}]},
        {"text": "b", "subjects": [{"label": "Art"}]},
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert read_rows(path) == [("a", FOOD), ("b", "Art")]
    assert "no URI for 1 subject, such as 'Art'" in caplog.text


def test_json_directory_has_a_row_per_file(tmp_path):
    for index, row in enumerate(ROWS):
        (tmp_path / f"{index}.json").write_text(format_json(*row))
    assert read_rows(tmp_path) == ROWS
    for content, message in (("{", "is not valid JSON"), ("[1]", "is not one document")):
        (tmp_path / "9.json").write_text(content)
        with pytest.raises(DataError, match=rf"9\.json {message}"):
            classmark.read(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_labels_are_found_when_the_classes_are_listed(name, cli, tmp_path):
    (tmp_path / name).write_bytes(FILES[name].encode())
    (tmp_path / "classes.csv").write_bytes(format_csv([("label", "name"), *NAMES.items()]).encode())
    result = cli("train", name, "--classes", "classes.csv", "-o", "m", "--effort", "fast")
    assert "label from 'label'" in result.stderr
