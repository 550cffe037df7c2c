"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmark.core.errors import UsageError

DataPaths = Annotated[
    list[Path],
    Argument(
        metavar="DATA...",
        help="Tables, or folders with a subfolder for each class.",
        readable=False,
    ),
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.", readable=False)]

Text = Annotated[
    list[str] | None, Option("--text", metavar="COL", help="A column of text; repeatable.")
]
Label = Annotated[str | None, Option("--label", metavar="COL", help="The column of labels.")]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="COL", help="The column of labels; repeat it for several a row."),
]
Levels = Annotated[
    list[str] | None,
    Option("--level", metavar="COL", help="A column of a hierarchy; repeat it from the top down."),
]
Classes = Annotated[
    Path | None,
    Option("--classes", metavar="FILE", help="The classes: a table, SKOS or an Annif vocabulary."),
]
IdColumn = Annotated[
    str | None, Option("--id", metavar="COL", help="Of rows with one ID, the last label wins.")
]
MultiLabel = Annotated[
    str | None,
    Option("--multi-label", metavar="SEP", help="A cell holds several labels, split by SEP."),
]
ExactLabels = Annotated[
    bool, Option("--exact-labels", help="Keep labels apart that differ only in case or spacing.")
]
Features = Annotated[
    list[str] | None,
    Option("--feature", metavar="COL", help="Another column to learn from; repeatable."),
]
History = Annotated[
    str | None,
    Option("--history", metavar="COL", help="A column of authors, to learn from their records."),
]
Date = Annotated[
    str | None, Option("--date", metavar="COL", help="A column of dates, to keep to time order.")
]
Sheet = Annotated[
    str | None, Option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number.")
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1252.")
]
Lines = Annotated[bool, Option("--lines", help="Each line of the input is one text.")]

Effort = Annotated[str, Option("--effort", metavar="LEVEL", help="fast, balanced or best.")]
Seed = Annotated[
    int, Option("--seed", min=0, metavar="N", help="The same seed gives the same result.")
]
Threads = Annotated[
    int | None,
    Option("--threads", min=1, metavar="N", help="How many cores to use; all by default."),
]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="Work on the Dask scheduler at this address."),
]
Host = Annotated[str, Option("--host", metavar="ADDRESS", help="The address to listen on.")]
Port = Annotated[
    int, Option("--port", min=1, max=65535, metavar="N", help="The port to listen on.")
]
Workers = Annotated[
    int, Option("--workers", min=1, max=256, metavar="N", help="How many processes answer.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE.html", help="Write a report as one web page.")
]
Group = Annotated[
    str | None,
    Option("--group", metavar="COL", help="Keep rows that share this column's value in one fold."),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A family's setting; repeatable.")
]


MaxError = Annotated[
    float | None,
    Option(
        "--max-error", metavar="SHARE", help="The error to allow among `ok` rows, such as 0.05."
    ),
]
Recall = Annotated[
    list[str] | None,
    Option(
        "--recall",
        metavar="CLASS=SHARE",
        help="Keep this share of a class from being `ok` under another label; repeatable.",
    ),
]


def parse_pairs(arguments: list[str] | None, option_name: str) -> dict[str, str]:
    """Convert the KEY=VALUE `arguments` of the option `option_name` to a dictionary."""
    for argument in arguments or ():
        if "=" not in argument:
            raise UsageError(f"{option_name} takes KEY=VALUE, got {argument!r}.")
    return dict(argument.split("=", 1) for argument in arguments or ())
