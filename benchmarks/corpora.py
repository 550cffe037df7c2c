"""Load the benchmark data directory: one subdirectory of Parquet files for each data set."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

SINGLE_LABEL_SETS = [
    "reuters_corn", "school_textbooks", "ttc3600", "vntc10", "liar", "polarity_v2",
    "thucnews_titles", "ag_news", "banking77", "trec6", "ohsumed", "sms_spam",
]  # fmt: skip


@dataclass(frozen=True)
class Dataset:
    """The training and test splits of one data set."""

    name: str
    train_texts: list[str]
    train_labels: list
    test_texts: list[str]
    test_labels: list


def load_dataset(data_directory: Path, name: str) -> Dataset:
    """Return the data set `name` in `data_directory`, with its training rows shuffled.

    It is in `train.parquet` and `test.parquet`, or in `all.parquet` with a `split` column.
    """
    directory, splits = data_directory / name, ("train", "test")
    if (directory / "all.parquet").exists():
        rows = pl.read_parquet(directory / "all.parquet")
        train, test = (rows.filter(split=split) for split in splits)
    else:
        train, test = (pl.read_parquet(directory / f"{split}.parquet") for split in splits)
    train = train.sample(fraction=1, shuffle=True, seed=0)
    return Dataset(
        name, train["text"].to_list(), _get_labels(train), test["text"].to_list(), _get_labels(test)
    )


def load_all_rows(data_directory: Path, name: str) -> pl.DataFrame:
    """Return the training and test rows of the data set `name` in `data_directory`."""
    paths = (data_directory / name / f"{split}.parquet" for split in ("all", "train", "test"))
    return pl.concat(pl.read_parquet(path) for path in paths if path.exists())


def recombine_training_rows(dataset: Dataset, row_count: int) -> pl.DataFrame:
    """Return `row_count` synthetic rows built from the training split of `dataset`."""
    source_rows = pl.DataFrame({"text": dataset.train_texts, "label": dataset.train_labels})
    return recombine_rows(source_rows, row_count)


def recombine_rows(source_rows: pl.DataFrame, row_count: int) -> pl.DataFrame:
    """Return `row_count` rows, each joining halves of two texts of one class in `source_rows`.

    Unlike plain resampling, this yields distinct rows and a growing vocabulary.
    """
    text, midpoint = pl.col("text"), pl.col("text").str.len_chars() // 2
    suffixes = text.str.slice(midpoint).shuffle(seed=1).over("label")
    sample = source_rows.sample(row_count, with_replacement=True, seed=0)
    return sample.with_columns(text.str.head(midpoint) + suffixes)


def link_documents(data_directory: Path, output_directory: Path, file_count: int) -> None:
    """Fill `output_directory` with `file_count` symlinks cycling over the PDF manuscripts."""
    output_directory.mkdir()
    source_paths = sorted((data_directory / "manuscripts").glob("*.pdf"))
    for index in range(file_count):
        (output_directory / f"{index}.pdf").symlink_to(source_paths[index % len(source_paths)])


def _get_labels(rows: pl.DataFrame) -> list:
    return (rows["labels"].str.split("|") if "labels" in rows.columns else rows["label"]).to_list()
