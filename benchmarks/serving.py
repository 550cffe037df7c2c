"""Time `classmark serve` against a plain FastAPI app, and the desk with 100,000 submissions."""

import asyncio
import itertools
import json
import pickle
import re
import statistics
import tempfile
import time
from pathlib import Path

import corpora
import numpy as np
import polars as pl
import sqlalchemy as sql
import uvloop
from measuring import build_parts_parser, print_header, print_row, report_figures
from peers import ScikitLearn
from processes import PORT, run_server

import classmark
from classmark.desk import accounts
from classmark.desk.desk import Desk
from classmark.desk.embeddings import EMBEDDING_DIMENSION, TextEmbedder
from classmark.desk.initialization import create_desk
from classmark.desk.reviewers.repository import import_reviewers
from classmark.desk.reviewers.scoring import ReviewerScorer, embed_profiles
from classmark.desk.reviewers.sheet_import import Reviewer
from classmark.desk.settings import DeskSettings
from classmark.desk.storage import tables
from classmark.desk.submissions import intake
from classmark.io.loaders.labelled_files import read_labelled_files
from classmark.io.tables.read_options import ReadOptions

CLIENT_COUNT, WORKER_COUNT, LOAD_SECONDS, SUBMISSION_COUNT = 16, 2, 5, 100_000
PASSWORD = "only for this benchmark"


async def generate_load(texts: list[str], duration_seconds: float) -> list[float]:
    """Post `texts` one at a time for `duration_seconds`; return each request's latency.

    The clients use raw sockets, because they share the cores with the server.
    """
    headers = "POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    bodies = (json.dumps({"texts": [text]}) for text in texts)
    requests = itertools.cycle(
        [f"{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]
    )
    latencies, deadline = [], time.perf_counter() + duration_seconds

    async def run_client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", PORT)
        while (start_time := time.perf_counter()) < deadline:
            writer.write(next(requests))
            response_headers = await reader.readuntil(b"\r\n\r\n")
            assert response_headers.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", response_headers)[1]))
            latencies.append(time.perf_counter() - start_time)
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(CLIENT_COUNT)))
    return latencies


def measure_requests(data_directory: Path, work_directory: Path) -> list[tuple]:
    """Print each server's throughput and latency on AG News, and return the figures."""
    dataset, peer, request_rates = (
        corpora.load_dataset(data_directory, "ag_news"),
        ScikitLearn(),
        {},
    )
    peer.fit(dataset.train_texts, dataset.train_labels)
    (pipeline_path := work_directory / "pipeline").write_bytes(pickle.dumps(peer.model))
    commands = {"FastAPI and scikit-learn": ("uvicorn", "plain_app:app", "--log-level", "warning")}
    for effort in ("fast", "balanced"):
        classifier = classmark.Classifier(effort).fit(dataset.train_texts, dataset.train_labels)
        classifier.save(work_directory / effort)
        commands[f"`{effort}`"] = "classmark", "serve", work_directory / effort
    print_header("Server", "Requests a second", "p50 ms", "p99 ms")
    for name, arguments in commands.items():
        with run_server(*arguments, workers=WORKER_COUNT, PIPELINE=str(pipeline_path)):
            uvloop.run(generate_load(dataset.test_texts[::-1], 1))  # warm-up
            latencies = uvloop.run(generate_load(dataset.test_texts, LOAD_SECONDS))
        request_rates[name] = len(latencies) / LOAD_SECONDS
        quantiles = (f"{1000 * seconds:.1f}" for seconds in np.quantile(latencies, [0.5, 0.99]))
        print_row(name, f"{request_rates[name]:,.0f}", *quantiles)
    plain_rate, fast_rate, _ = request_rates.values()
    return [("`fast`, times the plain app's requests a second", fast_rate / plain_rate, ">=", 2)]


def build_reviewers(rows: pl.DataFrame, paper_count: int) -> list[tuple[str, Reviewer]]:
    """Return up to five (label, reviewer) pairs per class of `rows`, with `paper_count` papers."""
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    return [
        (
            label,
            Reviewer(f"{label} {start}", papers=group["text"].slice(start, paper_count).to_list()),
        )
        for (label,), group in rows.group_by("label", maintain_order=True)
        for start in range(0, min(len(group) - paper_count + 1, 5 * paper_count), paper_count)
    ]


def insert_submissions(desk: Desk, rows: pl.DataFrame) -> None:
    """Insert the texts and labels of `rows` directly, with random vectors and no files."""
    generator = np.random.default_rng(0)
    statuses = itertools.cycle(["ok"] * 8 + ["unsure", "out_of_scope"])
    with desk.database.begin_write() as connection:
        first_id = connection.scalar(sql.select(sql.func.max(tables.papers.c.id))) + 1
        paper_rows, content_rows = [], []
        for paper_id, (text, label) in enumerate(rows.iter_rows(), first_id):
            title = f"{text[:80]} {paper_id}"
            fields = intake.PaperFields(title, "A. Author; B. Author", text, "", "a@example.org")
            record = {
                "predicted": label,
                "confidence": generator.random(),
                "status": next(statuses),
            }
            row = intake.build_paper_row(fields, "open") | intake.build_prediction_values(record, 1)
            paper_rows.append(row | {"file_digest": str(paper_id), "file_name": "a.pdf"})
            vector = generator.normal(size=EMBEDDING_DIMENSION) / 20
            content_rows.append(intake.build_content_row(paper_id, fields, text, vector))
        connection.execute(tables.papers.insert(), paper_rows)
        connection.execute(tables.contents.insert(), content_rows)


def load_ohsumed(data_directory: Path) -> tuple[corpora.Dataset, pl.DataFrame, pl.DataFrame]:
    """Return Ohsumed from `data_directory`, and its training and test rows as data frames."""
    dataset = corpora.load_dataset(data_directory, "ohsumed")
    train_rows = pl.DataFrame({"text": dataset.train_texts, "label": dataset.train_labels})
    test_rows = pl.DataFrame({"text": dataset.test_texts, "label": dataset.test_labels})
    return dataset, train_rows, test_rows


def compute_median_seconds(responses: list) -> float:
    """Return the median latency of `responses`, which must all have the status 200."""
    assert all(response.status_code == 200 for response in responses)
    return statistics.median(response.elapsed.total_seconds() for response in responses)


def measure_desk(data_directory: Path, work_directory: Path) -> list[tuple]:
    """Return the page latencies of a desk with `SUBMISSION_COUNT` submissions."""
    dataset, train_rows, test_rows = load_ohsumed(data_directory)
    train_rows[:1000].write_parquet(catalogue_path := work_directory / "catalogue.parquet")
    catalogue = read_labelled_files([catalogue_path], ReadOptions())
    create_desk(work_directory / "desk", catalogue, DeskSettings(max_uploads_per_hour=999))
    accounts.set_password(desk := Desk(work_directory / "desk"), "editor", PASSWORD)
    import_reviewers(desk, [reviewer for _, reviewer in build_reviewers(test_rows, 3)])
    insert_submissions(desk, corpora.recombine_training_rows(dataset, SUBMISSION_COUNT))

    with run_server("classmark", "desk", "serve", desk.directory, workers=WORKER_COUNT) as client:

        def measure_pages(paths: list[str]) -> float:
            return compute_median_seconds([client.get(path) for path in paths])

        form = {"form_key": re.search(r'"form_key" value="(\w+)', client.get("/").text)[1]}
        uploads = [
            client.post("/upload", data=form, files={"file": path.read_bytes()})
            for path in sorted((data_directory / "manuscripts").glob("*.pdf"))
        ]
        upload_seconds = compute_median_seconds(uploads)
        client.post("/sign-in", data=form | {"name": "editor", "password": PASSWORD})
        paper_paths = [f"/papers/{paper_id}" for paper_id in range(9000, 9009)]
        return [
            ("From upload to suggestion, median PDF, s", upload_seconds, "<=", 0.5),
            ("The inbox, s", measure_pages(["/inbox"] * 5), "<=", 0.2),
            ("Its last page, s", measure_pages(["/inbox?page=2000"] * 5)),
            ("A search that finds nothing, s", measure_pages(["/inbox?q=zzyzx"] * 5)),
            ("A paper's page, s", measure_pages(paper_paths)),
        ]


def measure_ranking(
    data_directory: Path, work_directory: Path, use_test_rows: bool = True
) -> list[tuple]:
    """Print the reviewer ranking quality, and return the figures.

    Each reviewer's profile is five Ohsumed papers of one class, and the reviewer is relevant to
    the papers of that class. The queries are test rows if `use_test_rows`, else training rows.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import average_precision_score

    dataset, train_rows, test_rows = load_ohsumed(data_directory)
    catalogue, profile_rows = train_rows[:1500], train_rows[1500:2800]
    queries = test_rows.sample(1000, seed=0) if use_test_rows else train_rows[2800:]
    reviewer_labels, reviewers = zip(*build_reviewers(profile_rows, 5), strict=True)
    is_relevant = queries["label"].to_numpy()[:, None] == np.array(reviewer_labels)
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    profiles = vectorizer.fit_transform(" ".join(reviewer.texts) for reviewer in reviewers)
    scores = {"TF-IDF cosine": (vectorizer.transform(queries["text"]) @ profiles.T).toarray()}
    for effort in ("fast", "balanced"):
        model = classmark.Classifier(effort).fit(catalogue["text"], catalogue["label"]).model_
        TextEmbedder.create_file(work_directory, dataset.train_texts[:200], effort != "fast")
        embedder = TextEmbedder.load(work_directory)
        scorer = ReviewerScorer(reviewers, embed_profiles(embedder, reviewers), model)
        vectors = embedder.embed_texts(queries["text"].to_list())
        matches = list(map(scorer.score_paper, queries["text"], vectors))
        scores[f"`{effort}` desk"] = np.array([match.scores for match in matches])
        scores[f"`{effort}` desk, without the topics"] = np.array(
            [match.scores - match.components["topics"] for match in matches]
        )
    heading = f"Ranking {len(reviewers)} reviewers"
    print_header(heading, "First is right, %", "Mean average precision, %")
    precisions, has_reviewer = {}, is_relevant.any(axis=1)
    for name, all_scores in scores.items():
        y_true, y_score = is_relevant[has_reviewer], all_scores[has_reviewer]
        precisions[name] = 100 * average_precision_score(y_true, y_score, average="samples")
        top_accuracy = 100 * is_relevant[has_reviewer, y_score.argmax(axis=1)].mean()
        print_row(name, f"{top_accuracy:.1f}", f"{precisions[name]:.1f}")
    desk_precision, baseline = precisions["`balanced` desk"], precisions["TF-IDF cosine"]
    return [("The default desk's mean average precision", desk_precision, ">=", baseline)]


def measure_ranking_on_training_rows(data_directory: Path, work_directory: Path) -> list[tuple]:
    """Run `measure_ranking` without the test rows, for tuning the score weights."""
    return measure_ranking(data_directory, work_directory, use_test_rows=False)


if __name__ == "__main__":
    default_parts = [measure_requests, measure_desk, measure_ranking]
    args = build_parts_parser(
        __doc__, default_parts, [measure_ranking_on_training_rows]
    ).parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directories = args.data.resolve(), Path(temporary_directory)
        report_figures([figure for part in args.parts for figure in part(*directories)])
