import json

import numpy as np
import polars as pl
from support.samples import generate_noisy_topics, write_csv

import classmark


def collect_findings(texts, labels, **options):
    return classmark.audit(texts, labels, effort="fast", **options)["findings"]


def get_finding_rows(findings, kind):
    return next(finding["rows"] for finding in findings if finding["kind"] == kind)


def test_clean_data_has_no_findings():
    assert collect_findings(*generate_noisy_topics(300, signal=0.95)) == []


def test_audit_finds_duplicates_conflicts_and_tiny_classes(papers):
    texts = [
        "",
        *papers[0],
        papers[0][0].upper(),
        papers[0][1] + " Reprinted.",
        papers[0][2],
        "a poem",
    ]
    findings = collect_findings(texts, [None, *papers[1], *papers[1][:2], "Art", "Art"])
    assert sorted(get_finding_rows(findings, "duplicate")) == [1, 3, 301, 303]
    assert sorted(get_finding_rows(findings, "near_duplicate")) == [2, 302]
    assert sorted(get_finding_rows(findings, "conflict")) == [3, 303]
    assert get_finding_rows(findings, "tiny_class") == [303, 304]


def test_label_errors_are_ranked_first():
    texts, labels = generate_noisy_topics(1000, signal=0.8)
    labels[:30] = (labels[:30] + 1) % 3
    assert (
        np.mean(
            np.array(get_finding_rows(collect_findings(texts, labels), "label_error")[:30]) < 30
        )
        > 0.85
    )


def test_random_labels_give_no_signal_finding():
    assert [
        finding["kind"] for finding in collect_findings(*generate_noisy_topics(300, signal=0))
    ] == ["no_signal"]


def test_leaking_columns_are_distinguished_from_predictive_ones():
    texts, labels = generate_noisy_topics(2000)
    rng = np.random.default_rng(1)
    authors = rng.integers(700, size=2000)
    one_hot = np.eye(3, dtype=int)[labels]
    totals = np.stack([np.bincount(authors, column)[authors] for column in one_hot.T])
    columns = {
        "file": [f"{'abc'[label]}/{index}.txt" for index, label in enumerate(labels)],
        "score": labels + rng.random(2000) * 0.9,
        "useful": labels + rng.normal(size=2000),
        "writer": authors,
        "id": range(2000),
        **{f"total{k}": totals[k] for k in range(3)},
        **{
            f"earlier{k}": [
                one_hot[:row, k][authors[:row] == authors[row]].sum() for row in range(2000)
            ]
            for k in range(3)
        },
    }
    leaks = [
        list(finding["columns"])
        for finding in collect_findings(texts, labels, columns=pl.DataFrame(columns))
        if finding["kind"] == "leak"
    ]
    assert leaks == [["file"], ["score"], ["total0", "total1", "total2"]]


def test_commands_report_leaking_word_and_training_rows(cli, tmp_path):
    texts, labels = generate_noisy_topics(200)
    tagged_texts = [
        f"{text} {'spamtag' * int(label == 1)}" for text, label in zip(texts, labels, strict=True)
    ]
    write_csv(tmp_path / "a.csv", [("text", "label"), *zip(tagged_texts, labels, strict=True)])
    assert "'spamtag' for '1'" in cli("train", "a.csv", "-o", "m", "--effort", "fast").stderr
    assert "Leak: A single word" in cli("audit", "a.csv", "--effort", "fast").stdout
    assert "trained on about 200 of these 200 texts" in cli("evaluate", "m", "a.csv").stderr


def test_audit_finds_overlap_between_files(cli, papers, tmp_path):
    rows = list(zip(*papers, strict=True))
    write_csv(tmp_path / "a.csv", [("text", "label"), *rows[:100]])
    write_csv(tmp_path / "b.csv", [("text", "label"), *rows[98:120]])
    arguments = "audit", "a.csv", "b.csv", "--effort", "fast"
    assert get_finding_rows(
        json.loads(cli(*arguments, "--json").stdout)["findings"], "overlap"
    ) == [
        100,
        101,
    ]
    assert "b.csv row 2" in cli(*arguments).stdout


def test_audit_flags_only_the_count_columns_of_liar(public_data):
    rows = pl.read_parquet(public_data / "liar/train.parquet")
    findings = collect_findings(rows["text"], rows["label"], columns=rows.drop("text", "label"))
    leaks = [
        name for finding in findings if finding["kind"] == "leak" for name in finding["columns"]
    ]
    assert leaks == [name for name in rows.columns if name.endswith("_count")]
