"""Write the missing fixtures of the current model format, with their expected predictions."""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import polars as pl

import classmark
from classmark.models.serialization import FORMAT_VERSION

ROOT = Path(__file__).parents[1]
# These cover many character classes, so that a change in text normalization changes a prediction.
MULTILINGUAL_LABELS = {
    "Buğday tarlasında İLAÇLAMA ve ışık": "Agriculture",
    "Tiêm chủng cho trẻ em 2024": "Medicine",
    "量子力学と光の研究 ｶﾞｽ": "Physics",
    "การศึกษาในโรงเรียน शिक्षा 교육": "Education",
    "اقتصاد السوق 💶 ﬁnance Straße": "Economics",
}
UNSEEN_TEXTS = ["<p>Wheat &amp; barley harvests</p>", "Teachers' classrooms in 1999", "zzz qqq", ""]


def build_rows(texts: list[str], labels: list[str]) -> pl.DataFrame:
    """Return `texts` with metadata columns that are weakly correlated with `labels`."""
    indexed_labels = list(enumerate(labels))
    return pl.DataFrame(
        {
            "text": texts,
            "pages": [
                f"{len(label) + index % 3},5" if index % 7 else ""
                for index, label in indexed_labels
            ],
            "venue": [f"Journal {label[0]} {index % 2}" for index, label in indexed_labels],
            "author": [f"{label[-2:]} {index % 4}" for index, label in indexed_labels],
        }
    )


def save_demo_fixture(name: str, multi_label: bool = False, **parameters) -> None:
    """Save the fixture `name`: a `Classifier(**parameters)` trained on the demo papers' titles."""
    papers, labels = classmark.read(ROOT / "src/classmark/demo/papers.csv")
    train_labels = [*labels[:120], *MULTILINGUAL_LABELS.values()]
    train_rows = build_rows([*papers["title"][:120], *MULTILINGUAL_LABELS], train_labels)
    if multi_label:
        train_labels = [
            [label, *["Plural"] * text.endswith("s")]
            for text, label in zip(train_rows["text"], train_labels, strict=True)
        ]
    test_texts = [*papers["title"][120:126], *MULTILINGUAL_LABELS, *UNSEEN_TEXTS]
    test_rows = build_rows(test_texts, labels[120 : 120 + len(test_texts)])
    save_fixture(name, train_rows, train_labels, test_rows, parameters)


def save_fixture(name: str, train_rows, train_labels, test_rows: pl.DataFrame, parameters) -> None:
    """Save a `Classifier(**parameters)` and its predictions for `test_rows`, if `name` is new."""
    path = ROOT / f"tests/saved_models/format-{FORMAT_VERSION}-{name}.classmark"
    if path.exists():
        return
    model = classmark.Classifier(**parameters)
    model.fit(train_rows, train_labels).save(path)
    predictions = model.classify(test_rows).drop("confidence").to_dicts()
    records = (
        {**row, **prediction, "probabilities": probabilities.round(6).tolist()}
        for row, prediction, probabilities in zip(
            test_rows.to_dicts(), predictions, model.predict_proba(test_rows), strict=True
        )
    )
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    path.with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    from support.samples import generate_noisy_topics
    from support.tiny_encoders import save_tiny_encoder

    save_demo_fixture("ngram", effort="fast")
    save_demo_fixture("multi-label", multi_label=True, effort="fast", settings={"max_terms": 1500})
    texts, indices = generate_noisy_topics(440, classes=4, signal=0.4)
    classes = {"label": [*"0123ab"], "name_de": [*"ABCDEF"], "parent": [*"aabb", None, None]}
    parameters = {"effort": "fast", "classes": pl.DataFrame(classes)}
    test_rows = pl.DataFrame({"text": [*texts[400:], *UNSEEN_TEXTS]})
    save_fixture("hierarchy", texts[:400], indices[:400], test_rows, parameters)
    for family in ("mlp", "svm", "tree", "nb", "knn"):
        save_demo_fixture(family, family=family, settings={"max_features": 200})
    save_demo_fixture("shortlist", family="shortlist")
    save_demo_fixture("xgboost", family="xgboost", settings={"rounds": 3})
    for family, settings in {
        "cnn": {"filters": 4, "readout": "flatten", "max_words": 12},
        "rnn": {"units": 4, "clean": False},
        "lstm": {"units": 4},
        "cnn-lstm": {"filters": 4, "units": 4},
    }.items():
        save_demo_fixture(
            family, family=family, settings={"dimensions": 8, "epochs": 20} | settings
        )
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        save_tiny_encoder(Path("tiny"))
        save_demo_fixture("encoder", family="encoder", settings={"model": "tiny"})
        columns = {"features": ["pages", "venue"], "history": "author"}
        save_demo_fixture("features", effort="fast", **columns)
        for name, settings in {
            "bert-joined": {"model": "tiny"},
            "bert-pair": {"model": "tiny", "input": "pair", "numbers": "words"},
        }.items():
            save_demo_fixture(name, family="bert", settings=settings, **columns)
        texts, labels = generate_noisy_topics(1240, signal=0.6)
        save_tiny_encoder(Path("words"), words=sorted({*" ".join(texts).split()}), noise=0)
        test_rows = pl.DataFrame({"text": [*texts[1200:], *UNSEEN_TEXTS]})
        settings = {"model": "words", "landmarks": 200, "max_terms": 100}
        save_fixture("cascade", texts[:1200], labels[:1200], test_rows, {"settings": settings})


if __name__ == "__main__":
    main()
