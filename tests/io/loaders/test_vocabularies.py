"""Classes files with URIs, names in several languages, synonyms and parents."""

import polars as pl
import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark import DataError
from classmark.core.data.hierarchy import MAX_LEVELS
from classmark.core.data.label_index import ClassEntry
from classmark.io.loaders.class_files import read_classes
from classmark.io.loaders.class_matching import ClassMatcher, select_classes

BASE = "http://example.org/"
PREFIXES = f"""@prefix : <{BASE}> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
TURTLE = f"""{PREFIXES}
:scheme a skos:ConceptScheme; skos:prefLabel "Subjects"@en .
:a a skos:Concept; skos:prefLabel "Physik"@de, "Physics"@en; skos:narrower :c .
:b a skos:Concept; skos:prefLabel "Biology"@en; skos:definition "Leben"@de, "Life"@en .
:c a skos:Concept; skos:prefLabel "Biophysics"@en; skos:broader :b, <http://example.com/x>;
   skos:altLabel "Physik des Körpers"@de; skos:notation "42.12" .
:old a skos:Concept; skos:prefLabel "Alchemy"@en; owl:deprecated true .
"""
TABLE = """label,name,synonyms,parent
1,Physics,,
2,Biology,Life science|Bio,
1.1,Other,,1
2.1,Other,Physics,Biology
"""


def read_content(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return read_classes(tmp_path / name)


@pytest.mark.parametrize("suffix", ["ttl", "nt", "rdf"])
def test_skos_gives_the_same_classes_in_each_syntax(tmp_path, suffix):
    triples = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    content = pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.from_extension(suffix))
    physics, biology, biophysics = read_content(
        tmp_path, f"v.{suffix}", "\ufeff" + content.decode()
    )
    assert (physics.label, physics.name, physics.synonyms) == (BASE + "a", "Physics", ("Physik",))
    assert (physics.get_name("DE"), physics.get_name("fi")) == ("Physik", "Physics")
    assert (biology.description, biology.parent) == ("Life", None)
    assert biophysics.parent == BASE + "a"
    assert biophysics.synonyms == ("42.12", "Physik des Körpers")


def test_uris_that_differ_in_case_are_distinct(tmp_path):
    content = PREFIXES + ':aids skos:prefLabel "Aids"@de . :AIDS skos:prefLabel "HIV"@de .'
    assert [entry.name for entry in read_content(tmp_path, "v.ttl", content)] == ["HIV", "Aids"]


def test_annif_vocabularies_are_read(tmp_path):
    assert read_content(
        tmp_path, "v.tsv", f'Exported in May\n<{BASE}a>\t"Red" books\t12\n<{BASE}b>\tMaps\n'
    ).entries == (
        ClassEntry(BASE + "a", '"Red" books', synonyms=("12",)),
        ClassEntry(BASE + "b", "Maps"),
    )
    content = f"uri,notation,label_en, Label_fi \n{BASE}a,12,Maps,Kartat\n{BASE}b,,,Kirjat\n"
    maps, books = read_content(tmp_path, "v.csv", content)
    assert (maps.label, maps.name, maps.synonyms) == (BASE + "a", "Maps", ("Kartat", "12"))
    assert (maps.get_name("fi"), books.name) == ("Kartat", "Kirjat")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "label,parent\na,b\nb,a\n", "form a cycle: 'a', 'b', 'a'"),
        ("c.csv", "label,parent\na,a\nb,\n", "form a cycle"),
        ("c.csv", "label,parent\na,\nb,c\n", "'b' has the parent 'c', which is not listed"),
        (
            "c.csv",
            "label,parent\n0,\n" + "".join(f"{n + 1},{n}\n" for n in range(MAX_LEVELS)),
            f"limit of {MAX_LEVELS} levels",
        ),
        ("v.ttl", TURTLE + ":b skos:broader :c .", "form a cycle"),
        ("v.ttl", TURTLE + ":b skos:broader :z .", "which is not listed"),
        ("v.ttl", TURTLE + ":b skos:broader", "not valid Turtle"),
        ("v.tsv", f"<{BASE}a>\tMaps\nTotal\t1\n", "expected <URI>, a tab and a name"),
        ("v.ttl", PREFIXES, "lists no classes"),
        ("v.rdf", "<a><b>text</a>", "not valid RDF/XML"),
        ("v.rdf", '<!DOCTYPE r [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><r/>', "XML entities"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_invalid_vocabulary_is_refused(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message):
        read_content(tmp_path, name, content)


def test_a_parent_may_refer_to_an_id_column():
    frame = pl.DataFrame({"id": [1, 2], "label": ["Physics", "Optics"], "parent": [None, 1.0]})
    assert read_classes(frame).get_ancestors("Optics") == ["Physics"]


def test_labels_match_by_id_then_name_then_synonym(tmp_path):
    matcher = ClassMatcher(read_content(tmp_path, "c.csv", TABLE))
    labels = ["1.1", "<2>", " physics", "BIO", "Biology > other", "1 > 1.1", "Unknown", None]
    assert matcher.match_rows(labels) == ["1.1", "2", "1", "2", "2.1", "1.1", "Unknown", None]
    with pytest.raises(DataError, match=r"'Other' is the name of 2 classes: '1\.1', '2\.1'"):
        matcher.match_label("Other")


def test_a_parent_is_a_class_only_with_rows_or_several_labels(tmp_path):
    label_index = read_content(tmp_path, "c.csv", TABLE)
    selected = select_classes(label_index, ["2"], multi_label=False)
    assert selected.labels == ["2", "1.1", "2.1"]
    assert selected.get_entry("1").name == "Physics"
    assert select_classes(label_index, [], multi_label=True) == label_index


@given(st.lists(st.integers(0, 40), min_size=2, max_size=30))
def test_a_path_follows_the_parents(offsets):
    parents = [f"c{n - 1 - x}" if x < n else None for n, x in enumerate(offsets)]
    labels = [f"c{n}" for n in range(len(offsets))]
    frame = pl.DataFrame({"label": labels, "parent": pl.Series(parents, dtype=pl.String)})
    label_index = select_classes(read_classes(frame), [], multi_label=False)
    for label, nodes in zip(label_index.labels, label_index.path_nodes, strict=True):
        path = label_index.format_path(label).split(" > ")
        assert path == [label_index.nodes[node].label for node in nodes if node >= 0]
        assert [parents[labels.index(x)] for x in path] == [None, *path[:-1]]
