"""The classes that a user describes, with or without labelled rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

PATH_SEPARATOR = " > "
_WORD_BOUNDARY_PATTERN = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_WORD_PATTERN = re.compile(r"[^\W\d]{2}|[\u3400-\u9fff]")  # one Chinese character can be a word


def split_path(label: Any) -> list[str]:
    """Return the levels of `label`, such as `["a", "b"]` for "a > b"."""
    return [level.strip() for level in str(label).split(PATH_SEPARATOR)]


def normalize_path(label: str) -> str:
    """Return `label` with one space on each side of every ">" that is between two levels."""
    return re.sub(r"(?<=[^\s<>=-])\s*>\s*(?=[^\s<>=])", PATH_SEPARATOR, label)


def join_path(levels: Iterable[str]) -> str:
    """Return `levels` as one path."""
    return PATH_SEPARATOR.join(levels)


class ClassEntry(NamedTuple):
    """One class."""

    label: Any
    """The value in a label cell and in `predicted`."""
    name: str = ""
    """The words that `label` stands for, if it is a code."""
    description: str = ""
    synonyms: Sequence[str] = ()
    """Other names, in any language."""
    parent: Any = None
    """The label of the class one level up; None at the top level."""
    translations: Sequence[Sequence[str]] = ()
    """Pairs of a language tag and the preferred name in that language."""

    def get_name(self, language: str) -> str:
        """Return the preferred name in `language`, or else `name`."""
        return next((text for tag, text in self.translations if tag == language.lower()), self.name)

    @property
    def title(self) -> str:
        """`name`, or else `label` with `snake_case` and `CamelCase` split; empty without words."""
        text = self.name or (self.label if isinstance(self.label, str) else "")
        return _WORD_BOUNDARY_PATTERN.sub(" ", text) if _WORD_PATTERN.search(text) else ""

    @property
    def phrase(self) -> str:
        """`title` and `description` as one text; empty if the class has neither."""
        return ": ".join(filter(None, (self.title, self.description)))


@dataclass(frozen=True)
class LabelIndex:
    """Classes with distinct labels, in a fixed order."""

    entries: tuple[ClassEntry, ...] = ()
    groups: tuple[ClassEntry, ...] = ()
    """The ancestors of `entries` that are not classes themselves."""
    is_inferred: bool = False
    """The user listed no classes; the hierarchy comes from labels that are paths."""

    @property
    def labels(self) -> list[Any]:
        """The label of each class."""
        return [entry.label for entry in self.entries]

    @cached_property
    def has_names(self) -> bool:
        """Whether any class has a `name`."""
        return any(entry.name for entry in self.entries)

    @cached_property
    def has_parents(self) -> bool:
        """Whether the classes form a hierarchy."""
        return any(entry.parent is not None for entry in self.entries)

    @cached_property
    def names(self) -> np.ndarray:
        """The `name` of each class, or its label if it has none."""
        return np.array([entry.name or str(entry.label) for entry in self.entries], object)

    @cached_property
    def nodes(self) -> tuple[ClassEntry, ...]:
        """`entries`, then `groups`."""
        return (*self.entries, *self.groups)

    @cached_property
    def path_nodes(self) -> np.ndarray:
        """Classes by levels: the index in `nodes` of each ancestor, then of the class, then -1."""
        indices = {entry.label: index for index, entry in enumerate(self.nodes)}
        paths = [[*self.get_ancestors(label), label] for label in self.labels]
        depths = np.array(list(map(len, paths)))
        table = np.full((len(paths), depths.max()), -1, np.int32)
        table[np.arange(table.shape[1]) < depths[:, None]] = [indices[x] for p in paths for x in p]
        return table

    @cached_property
    def parent_mask(self) -> np.ndarray:
        """True for each of `nodes` that has children."""
        parents = {entry.parent for entry in self.nodes}
        return np.array([entry.label in parents for entry in self.nodes], bool)

    @cached_property
    def _entries_by_label(self) -> dict[Any, ClassEntry]:
        return {entry.label: entry for entry in self.nodes}

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[ClassEntry]:
        return iter(self.entries)

    def get_entry(self, label: Any) -> ClassEntry:
        """Return the class or group with `label`, or a bare entry if there is none."""
        return self._entries_by_label.get(label) or ClassEntry(label)

    def has_node(self, label: Any) -> bool:
        """Return whether `label` is a class or a group."""
        return label in self._entries_by_label

    def get_ancestors(self, label: Any) -> list[Any]:
        """Return the labels above `label`, from the top level down to its parent."""
        ancestors = []
        while (label := self.get_entry(label).parent) is not None:
            ancestors.append(label)
        return ancestors[::-1]

    def format_path(self, label: Any) -> str:
        """Return the ancestors of `label`, then `label`, joined by `PATH_SEPARATOR`."""
        ancestors = self.get_ancestors(label)
        if ancestors and split_path(label)[:-1] == split_path(ancestors[-1]):
            return str(label)  # it is a path already
        return join_path(map(str, [*ancestors, label]))

    def relabel(self, labels: Sequence[Any]) -> Self:
        """Return the index with a new label from `labels` for each class, also as a parent."""
        new_labels = dict(zip(self.labels, labels, strict=True))
        nodes = tuple(
            x._replace(
                label=new_labels.get(x.label, x.label), parent=new_labels.get(x.parent, x.parent)
            )
            for x in self.nodes
        )
        return replace(self, entries=nodes[: len(self)], groups=nodes[len(self) :])

    def select(self, labels: Sequence[Any]) -> Self:
        """Return an entry for each of `labels` in order, with their other ancestors as groups."""
        entries, groups, visited = tuple(map(self.get_entry, labels)), [], {None, *labels}
        for entry in entries:
            while entry.parent not in visited:
                visited.add(entry.parent)
                groups.append(entry := self.get_entry(entry.parent))
        return replace(self, entries=entries, groups=tuple(groups))
