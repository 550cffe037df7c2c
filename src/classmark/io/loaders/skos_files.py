"""Read the concepts of a SKOS vocabulary. The parser opens no other file or address."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from classmark.core.data.hierarchy import validate_hierarchy
from classmark.core.data.label_index import ClassEntry
from classmark.core.errors import DataError

SKOS_FORMATS = {".ttl": "ttl", ".nt": "nt", ".rdf": "rdf", ".xml": "rdf", ".owl": "rdf"}
"""By file extension, the standard extension of its RDF syntax."""

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_SKOS_PROPERTIES = (
    "prefLabel", "altLabel", "hiddenLabel", "notation", "definition", "scopeNote", "broader",
    "narrower",
)  # fmt: skip
_PROPERTIES = {_SKOS + name: name for name in _SKOS_PROPERTIES} | {
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "type",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
}
_CONTAINER_TYPES = {_SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")}
# An entity that refers to others can expand exponentially.
_NESTED_ENTITY_PATTERN = re.compile(rb"<!ENTITY[^<>&]*&[^<>&]*&")

_Statements = Mapping[str, list[tuple[str, str]]]
"""A resource's values by property, each as a pair of language tag and text."""


def read_skos_file(path: Path) -> list[ClassEntry]:
    """Return a class for each concept at `path` that is not deprecated, ordered by URI.

    Of several broader concepts, the first by URI is the parent.
    """
    resources = _read_resources(path)
    concepts = {uri: resources[uri] for uri in sorted(resources) if _is_concept(resources[uri])}
    parents = {}
    for uri, statements in concepts.items():
        broader = sorted(set(_list_values(statements, "broader")))
        # A broader concept may be deprecated, a scheme, or part of another vocabulary.
        has_known = any(x in resources for x in broader)
        parents[uri] = [x for x in broader if x in concepts] if has_known else broader
    validate_hierarchy(parents, str(path))
    language = _select_language(list(concepts.values()))
    return [_build_entry(uri, concepts[uri], parents[uri], language) for uri in concepts]


def _read_resources(path: Path) -> dict[str, _Statements]:
    from pyoxigraph import NamedNode, RdfFormat, parse

    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if _NESTED_ENTITY_PATTERN.search(content):
        raise DataError(f"{path} defines XML entities that contain other entities. Expand them.")
    syntax = RdfFormat.from_extension(SKOS_FORMATS[path.suffix.lower()])
    resources: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    try:
        for subject, predicate, value, _ in parse(content, syntax, lenient=True):
            if (name := _PROPERTIES.get(predicate.value)) and isinstance(subject, NamedNode):
                if name == "narrower":
                    subject, name, value = value, "broader", subject
                language = (getattr(value, "language", None) or "").lower()
                resources[subject.value][name].append((language, " ".join(value.value.split())))
    except (SyntaxError, ValueError) as error:
        raise DataError(f"{path} is not valid {syntax} in UTF-8: {error.args[0]}") from None
    return dict(resources)


def _list_values(statements: _Statements, *names: str) -> list[str]:
    return [text for name in names for _, text in statements.get(name, ()) if text]


def _is_concept(statements: _Statements) -> bool:
    types = set(_list_values(statements, "type"))
    if types & _CONTAINER_TYPES or {"true", "1"} & set(_list_values(statements, "deprecated")):
        return False
    return _SKOS + "Concept" in types or (not types and "prefLabel" in statements)


def _select_language(concepts: list[_Statements]) -> str:
    """Return English if most `concepts` have an English name, or else the most common language."""
    counts = Counter(tag for x in concepts for tag in dict(x.get("prefLabel", ())))
    tags = sorted(counts, key=lambda tag: (-counts[tag], tag))
    english_tags = [x for x in tags if x.split("-")[0] == "en" and 2 * counts[x] > len(concepts)]
    return next(iter(english_tags + tags), "")


def _build_entry(
    uri: str, statements: _Statements, parents: list[str], language: str
) -> ClassEntry:
    def select_text(name: str) -> str:
        pairs = statements.get(name) or [("", "")]
        return min(pairs, key=lambda pair: (pair[0] != language, pair))[1]

    name = select_text("prefLabel")
    names = _list_values(statements, "prefLabel", "altLabel", "hiddenLabel", "notation")
    return ClassEntry(
        uri,
        name,
        select_text("definition") or select_text("scopeNote"),
        tuple(sorted(set(names) - {name})),
        parents[0] if parents else None,
        tuple(sorted({pair for pair in statements.get("prefLabel", ()) if all(pair)})),
    )
