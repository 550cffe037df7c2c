import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmark.cli import options
from classmark.cli.console import print_json, print_lines


def print_word_trees(
    words: Annotated[list[str], Argument(metavar="WORD...", help="English words.")],
    depth: Annotated[
        int, Option("--depth", min=0, max=20, metavar="N", help="How many levels of hypernyms.")
    ] = 3,
    as_json: options.Json = False,
) -> None:
    """Show each word's root, senses and hypernyms, as the setting `wordnet` uses them."""
    from classmark.features.word_vectors.wordnet.hypernyms import word_trees

    trees_by_word = {word: word_trees(word, depth) for word in words}
    if as_json:
        return print_json(trees_by_word)
    for word, trees in trees_by_word.items():
        lines = [] if trees else [f"{word}: not in WordNet"]
        for tree in trees:
            lines.append(f"{word}: {tree['root']} ({tree['part_of_speech']})")
            for node in tree["nodes"]:
                lines.append(f"  {'  ' * node['level']}{node['name']}: {node['meaning']}")
        print_lines(lines)


def export_vectors(
    model_path: options.ModelPath,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The text file to write.")
    ],
) -> None:
    """Write a model's word vectors in word2vec's text format."""
    from classmark.workflows.estimator import load
    from classmark.workflows.output_validation import validate_vectors_path

    validate_vectors_path(output, [model_path])
    load(model_path).save_vectors(output)
    logging.getLogger(__name__).info("Wrote %s.", output)
