import json
import socket

import polars as pl
import pytest
from support.desks import PDF_PATH
from support.samples import generate_noisy_topics
from support.servers import assert_no_server_error, get_prediction_count, run_server, wait_until

import classmark
from classmark.server import limits

TOKEN = "a-token-for-tests"


@pytest.fixture(scope="module")
def model_path(fast_model, tmp_path_factory):
    fast_model.save(path := tmp_path_factory.mktemp("server") / "model")
    return path


@pytest.fixture(scope="module")
def server(model_path):
    with run_server("serve", model_path, "--workers", 2, "--token", TOKEN) as server:
        yield server


@pytest.fixture
def client(server):
    with server.create_client(TOKEN) as client:
        yield client


def test_predictions_equal_those_of_the_python_api(client, fast_model, papers):
    texts = [*papers[0][:150], "", None, "tiêm chủng\n", "half \ud83d\x00"]
    headers = {"Content-Type": "application/json"}
    for batch in (texts, texts[:1], []):
        response = client.post("/v1/predict", content=json.dumps({"texts": batch}), headers=headers)
        assert response.json() == {"predictions": fast_model.classify(batch).to_dicts()}
    response = client.post("/v1/predict", json={"texts": [texts[0], ""], "top": 2, "explain": True})
    record, empty_record = response.json()["predictions"]
    (expected,) = fast_model.classify(texts[:1], top=2, explain=True).to_dicts()
    assert record["explanation"] == expected["explanation"]
    assert record["explanation_weights"] == expected["explanation_weights"]
    assert record["candidates"][1] == {
        "label": expected["predicted_2"],
        "probability": expected["confidence_2"],
    }
    assert empty_record == dict.fromkeys(record) | {"status": "empty"}


@pytest.mark.parametrize(
    "error_limits", [{"max_error": 0.0001}, {"recall": {"Agriculture": 0.9999, "Physics": 0.9999}}]
)
def test_error_limits_equal_those_of_the_python_api(client, fast_model, papers, error_limits):
    texts = [text[:length] for text in papers[0][:100] for length in (25, 50)]
    expected = fast_model.classify(texts, **error_limits).to_dicts()
    response = client.post("/v1/predict", json={"texts": texts, **error_limits})
    assert response.json()["predictions"] == expected
    default = fast_model.classify(texts).to_dicts()
    assert client.post("/v1/predict", json={"texts": texts}).json()["predictions"] == default

    index = next(index for index, record in enumerate(default) if record != expected[index])
    parameters = dict(error_limits)
    parameters["recall"] = [f"{name}={x}" for name, x in parameters.get("recall", {}).items()]
    files = {"file": ("a.txt", texts[index].encode())}
    for query, records in (({}, default), (parameters, expected)):
        record = client.post("/v1/documents", files=files, params=query).json()
        assert record["status"] == records[index]["status"]


def test_probabilities_are_returned_only_on_request(client, fast_model):
    text, files = "Maize yields", {"file": ("a.txt", b"Maize yields")}
    expected = dict(zip(fast_model.classes_, fast_model.predict_proba([text])[0], strict=True))
    for option in ({}, {"probabilities": False}, {"probabilities": True}):
        response = client.post("/v1/predict", json={"texts": [text], **option})
        document = client.post("/v1/documents", files=files, params=option).json()
        for record in (*response.json()["predictions"], document):
            if option.get("probabilities"):
                assert record["probabilities"] == pytest.approx(expected)
            else:
                assert "probabilities" not in record


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"recall": "Cookery=0.9"}, "'Cookery', which is not a class"),
        ({"recall": "Physics"}, "CLASS=SHARE"),
        ({"recall": "Physics=nan"}, "between 0 and 1"),
        ({"max_error": 1}, "query.max_error"),
    ],
)
def test_document_route_rejects_invalid_error_limits(client, parameters, message):
    response = client.post("/v1/documents", files={"file": ("a.txt", b"Maize")}, params=parameters)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_document_route_returns_header_and_prediction_or_error(client, fast_model):
    files = {"file": ("../../a.pdf", PDF_PATH.read_bytes())}
    record = client.post("/v1/documents", files=files).json()
    assert (record["file"], record["title"]) == ("a.pdf", classmark.extract(PDF_PATH).title)
    assert record["confidence"] == fast_model.classify([PDF_PATH])["confidence"][0]
    record = client.post("/v1/documents", files={"file": ("a.pdf", b"%PDF-1.4\nhalf")}).json()
    assert (record["status"], record["predicted"]) == ("error", None)
    assert record["error"] == "The file is cut off."


def test_model_with_features_requires_and_uses_their_columns(tmp_path):
    texts, _ = generate_noisy_topics(200, signal=0)
    rows = pl.DataFrame({"Text": texts, "size": [index % 10 for index in range(200)]})
    model = classmark.Classifier("fast", features="size").fit(rows, rows["size"] > 4)
    model.save(tmp_path / "model")
    with run_server("serve", tmp_path / "model") as server, server.create_client() as client:
        response = client.post("/v1/predict", json={"rows": rows[:9].to_dicts()})
        assert response.json()["predictions"] == model.classify(rows[:9]).to_dicts()
        for body in ({"texts": texts[:1]}, {"rows": [{"text": texts[0]}]}):
            response = client.post("/v1/predict", json=body)
            assert response.status_code == 422
            assert "needs 'size'" in response.json()["detail"]
        files = {"file": ("a.txt", texts[0].encode())}
        response = client.post("/v1/documents", files=files, data={"cells": '{"size": 9}'})
        assert response.json()["predicted"] is True
        assert 'role="status"' in client.post("/", data={"text": texts[0], "cell": "9"}).text


def test_private_routes_require_the_token(server):
    for token in (None, "wrong"):
        with server.create_client(token) as client:
            assert client.get("/healthz").json() == {"status": "ok"}
            assert client.get("/metrics").status_code == 401
            assert client.post("/v1/predict", json={"texts": ["a"]}).status_code == 401
            assert client.post("/v1/documents", files={"file": b"a"}).status_code == 401
            assert client.post("/", data={"text": "maize", "token": token or ""}).status_code == 401


@pytest.mark.parametrize(
    ("body", "status_code", "message"),
    [
        ({}, 422, "either `texts` or `rows`"),
        ({"text": "a"}, 422, "body.text"),
        ({"texts": "a"}, 422, "body.texts"),
        ({"texts": ["a"] * (limits.MAX_ROWS + 1)}, 422, "at most 10000"),
        ({"rows": [{str(index): 1} for index in range(201)]}, 422, "over 200 different columns"),
        ({"texts": ["a"], "recall": {"Cookery": 0.9}}, 422, "'Cookery', which is not a class"),
        ({"texts": ["a"], "recall": {"Physics": 1}}, 422, "body.recall"),
        ({"texts": ["a"], "max_error": 0}, 422, "body.max_error"),
        ({"texts": ["a"] * 101, "explain": True}, 413, "At most 100"),
    ],
)
def test_invalid_request_is_rejected_with_its_cause(client, body, status_code, message):
    response = client.post("/v1/predict", json=body)
    assert response.status_code == status_code
    assert message in response.json()["detail"]


def test_oversized_body_is_rejected_before_it_is_read(server, client):
    with socket.create_connection(("127.0.0.1", server.port), 10) as connection:
        headers = f"POST /v1/documents HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
        connection.sendall(f"{headers}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    chunked_response = client.post("/v1/predict", content=(b" " * 10**6 for _ in range(21)))
    assert chunked_response.status_code == 413
    assert chunked_response.json()["detail"] == "That is too large. The limit is 20 MB."


def test_metrics_are_aggregated_over_workers(server, client):
    initial_count = get_prediction_count(client, "empty")
    for _ in range(20):
        with server.create_client(TOKEN) as new_client:
            new_client.post("/v1/predict", json={"texts": [""]})
    assert get_prediction_count(client, "empty") == initial_count + 20


def test_schemathesis_finds_no_server_error(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_no_server_error(server, TOKEN)


def test_form_classifies_text_and_file_in_a_browser(server, page, fast_model):
    page.goto(server.url)
    text = "</textarea><script>x</script> Soil nitrogen and maize yields"
    page.get_by_label("Paste a text").fill(text)
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Classify").click()
    assert page.locator(".choice").first.inner_text().startswith("Agriculture")
    (expected,) = fast_model.classify([text], explain=True).to_dicts()
    items = page.get_by_role("group", name="Explanation").locator(".choice").all_inner_texts()
    assert [item.split() for item in items] == [
        [word, f"{weight:.2f}"]
        for word, weight in zip(
            expected["explanation"], expected["explanation_weights"], strict=True
        )
    ]
    assert page.get_by_label("Paste a text").input_value().startswith("</textarea><script>")
    page.get_by_label("drop a file").set_input_files(PDF_PATH)
    page.get_by_role("button", name="Classify").click()
    assert classmark.extract(PDF_PATH).title in page.get_by_role("status").inner_text()
    page.get_by_role("link", name="API").click()
    assert "/v1/documents" in page.inner_text("main")


def test_workers_exit_when_the_parent_is_killed(model_path):
    with run_server("serve", model_path, "--workers", 2) as server:
        server.process.kill()
        wait_until(lambda: not server.is_healthy(), 30)


def test_startup_errors_name_their_cause(cli, server, model_path):
    assert "Cannot read the model" in cli("serve", "nothing", exit_code=1).stderr
    assert "Cannot listen" in cli("serve", model_path, "--port", server.port, exit_code=1).stderr


def test_error_limit_in_the_query_is_rejected_rather_than_ignored(client):
    response = client.post("/v1/predict?max_error=0.001", json={"texts": ["Maize"]})
    assert (response.status_code, "JSON body" in response.json()["detail"]) == (422, True)
