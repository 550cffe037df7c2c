from dataclasses import replace

import polars as pl
import pytest
from support.samples import generate_noisy_topics
from support.servers import get_prediction_count, run_server

import classmark
from classmark.core.data.label_index import LabelIndex
from classmark.models.predictor import Predictor
from classmark.server.prediction.annif_routes import AnnifProject, SuggestDocument, SuggestOptions

TOKEN = "a-token-for-tests"
PROJECT_URL = "/v1/projects/topics-en"
TEXT = "Soil nitrogen & maize yields, 5% higher"


@pytest.fixture(scope="module")
def model(papers, tmp_path_factory):
    """Its labels are URIs, with names."""
    uris = {name: f"http://example.org/{name[:4]}" for name in papers[1]}
    path = tmp_path_factory.mktemp("classes") / "classes.csv"
    pl.DataFrame({"label": list(uris.values()), "name": list(uris)}).write_csv(path)
    return classmark.Classifier("fast", classes=path).fit(papers[0], [uris[x] for x in papers[1]])


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("server") / "topics-en.classmark")
    with (
        run_server("serve", path, "--token", TOKEN) as server,
        server.create_client(TOKEN) as client,
    ):
        yield client


def get_suggestions(client, **fields):
    return client.post(f"{PROJECT_URL}/suggest", data=fields).raise_for_status().json()["results"]


def test_model_is_the_only_project(client, model):
    project = client.get(PROJECT_URL).json()
    assert client.get("/v1/projects").json() == {"projects": [project]}
    assert (project["project_id"], project["vocab"]["size"]) == ("topics-en", len(model.classes_))
    assert client.get("/v1/").json()["version"] == classmark.__version__


def test_suggestions_are_the_ranked_probabilities_with_names(client, model):
    results = get_suggestions(client, text=TEXT)
    expected = sorted(zip(model.predict_proba([TEXT])[0], model.classes_, strict=True))[::-1]
    assert [(x["score"], x["uri"]) for x in results] == expected
    assert (results[0]["label"], results[0]["notation"]) == ("Agriculture", None)
    assert get_suggestions(client, text=TEXT, limit=2) == results[:2]
    assert get_suggestions(client, text=TEXT, limit=2**31 - 1) == results
    assert get_suggestions(client, text=TEXT, threshold=results[2]["score"]) == results[:3]
    assert get_suggestions(client, text=TEXT, limit=0) == get_suggestions(client, text="") == []
    assert get_suggestions(client, text="maize " * 200_000)[0]["label"] == "Agriculture"


def test_batch_equals_single_requests_and_is_counted(client):
    documents = [{"text": TEXT, "document_id": "a"}, {"text": ""}, {"text": "quantum spin"}]
    options, initial_count = {"limit": 3, "threshold": 0.01}, get_prediction_count(client)
    url = f"{PROJECT_URL}/suggest-batch"
    response = client.post(url, json={"documents": documents}, params=options)
    assert get_prediction_count(client) == initial_count + 3
    for result, document in zip(response.json(), documents, strict=True):
        expected = get_suggestions(client, text=document["text"], **options)
        assert result == {"results": expected, "document_id": document.get("document_id")}
    assert client.post(url, json={"documents": []}).json() == []


@pytest.mark.parametrize(
    ("path", "arguments", "status_code", "message"),
    [
        ("-x/suggest", {"data": {"text": "a"}}, 404, "'topics-en-x' not found"),
        ("/suggest", {"data": {"limit": 1}}, 400, "text: Field required"),
        ("/suggest", {"data": {"text": "a", "limit": -1}}, 400, "limit"),
        ("/suggest", {"data": {"text": "a", "threshold": "nan"}}, 400, "threshold"),
        ("/suggest", {"json": {"text": "a"}}, 400, "x-www-form-urlencoded"),
        ("/suggest", {"headers": {"Authorization": "Bearer wrong"}}, 401, "valid token"),
        ("/suggest-batch", {"json": {"documents": [{}]}}, 400, "documents.0.text"),
        ("/suggest-batch?threshold=2", {"json": {"documents": []}}, 400, "threshold"),
    ],
)
def test_error_is_a_problem_document(client, path, arguments, status_code, message):
    response = client.post(PROJECT_URL + path, **arguments)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status_code
    assert message in response.json()["detail"]


def test_oversized_form_is_rejected_as_plain_text(client):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    chunks = (b"a=" + b"a" * 10**6 + b"&" for _ in range(21))
    response = client.post(f"{PROJECT_URL}/suggest", content=chunks, headers=headers)
    assert (response.status_code, response.text) == (413, "That is too large. The limit is 20 MB.")


def test_metadata_supplies_text_columns_and_features(tmp_path):
    texts, labels = generate_noisy_topics(200)
    rows = pl.DataFrame({"Title": texts, "text": texts[::-1], "size": [x % 2 for x in labels]})
    model = classmark.Classifier("fast", features="size").fit(rows, labels)
    model.save(tmp_path / "topics-en")
    fields = {"text": texts[-1], "metadata_title": texts[0], "metadata_size": labels[0] % 2}
    with run_server("serve", tmp_path / "topics-en") as server, server.create_client() as client:
        (result,) = get_suggestions(client, limit=1, **fields)
        expected = model.classify(rows[:1]).row(0, named=True)
        assert result["uri"] == result["label"] == str(expected["predicted"])
        assert result["score"] == expected["confidence"]
        response = client.post(f"{PROJECT_URL}/suggest", data={"text": "a"})
        assert (response.status_code, "needs 'size'" in response.json()["detail"]) == (400, True)


def test_language_selects_the_names(model, client, tmp_path):
    assert get_suggestions(client, text=TEXT, language="fi")[0]["label"] == "Agriculture"
    model.save(path := tmp_path / "topics")
    predictor = Predictor(path)
    entries = tuple(
        entry._replace(translations=(("en", entry.name), ("de", entry.name.upper())))
        for entry in predictor.model.label_index
    )
    predictor.model = replace(predictor.model, label_index=LabelIndex(entries))
    project, documents = AnnifProject(predictor, path), [SuggestDocument(text=TEXT)]
    record = project.describe()
    assert (record["vocab_language"], record["vocab"]["languages"]) == ("en", ["de", "en"])
    for language, expected in (("", "Agriculture"), ("de", "AGRICULTURE")):
        assert (
            project.suggest(documents, SuggestOptions(language=language))[0][0]["label"] == expected
        )
    with pytest.raises(classmark.DataError, match="one of 'de', 'en'"):
        project.suggest(documents, SuggestOptions(language="fi"))
