"""The server as a process: durability, locking, and who may use it."""

import signal
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
from support.labelling import run_labelling_server
from support.servers import wait_until


def test_acknowledged_labels_survive_sigkill(offline_server, input_path, offline, cli):
    content, saved_keys = input_path.read_bytes(), []
    assert "open in another process" in cli("label", input_path, exit_code=1).stderr

    def label_rows():
        with suppress(httpx.TransportError):
            for _ in range(100):
                saved_keys.append(offline_server.label_card(lambda _: "Physics")["key"])

    (thread := threading.Thread(target=label_rows)).start()
    wait_until(lambda: len(saved_keys) >= 5)
    offline_server.kill_process_group()
    thread.join()
    with run_labelling_server(input_path, environment=offline) as server:
        labels = [server.get_json(f"rows/{key}")["labels"] for key in saved_keys]
        assert labels == [["Physics"]] * len(saved_keys)
        state = server.get_json("state")
        assert state["labelled_count"] - len(saved_keys) in (0, 1)  # one reply may have been lost
        assert len(state["classes"]) == 6
        assert server.address.partition("#")[2] != offline_server.address.partition("#")[2]
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
    assert input_path.read_bytes() == content


def test_api_needs_the_secret_the_host_and_the_origin(offline_server):
    client, card = offline_server.client, offline_server.get_json("card")["card"]
    paths = ["/v1/state", "/v1/card", "/v1/rows", "/v1/files/labels", "/openapi.json"]
    for token in (None, "0" * 48):
        with offline_server.create_client(token) as other_client:
            assert {other_client.get(path).status_code for path in paths} == {401}
            assert card["text"][:20] not in other_client.get("/").text
    host = f"rebound.example:{offline_server.port}"
    for headers in ({"Host": host}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert {client.get(x, headers=headers).status_code for x in ["/", *paths]} == {403}
        url, body = "/v1/actions/skip?request_id=1", {"key": card["key"]}
        assert client.post(url, json=body, headers=headers).status_code == 403
    assert client.get("/static/..%2Fapp.py").status_code == 404
    for labels in (["Physics", "Medicine"], [], 5):
        response = offline_server.post_action(
            "label", expected_labels={card["key"]: None}, labels=labels
        )
        assert response.status_code == 422
    assert offline_server.get_json("state")["revision"] == 0


def test_other_site_can_neither_read_nor_write_nor_frame(offline_server, browser, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(f'<iframe src="{offline_server.address}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    key = offline_server.get_json("card")["card"]["key"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_context() as context:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        context.new_page().goto(offline_server.address)
        (page := context.new_page()).goto(f"http://127.0.0.1:{other.server_port}/")
        results = page.evaluate(
            """async ([url, secret, key]) => {
                const headers = {Authorization: `Bearer ${secret}`};
                const post = {method: "POST", body: JSON.stringify({key}), credentials: "include"};
                const skipUrl = `${url}/v1/actions/skip?request_id=1`;
                const results = await Promise.allSettled([
                    fetch(`${url}/v1/card`, {credentials: "include"}),
                    fetch(`${url}/v1/card`, {headers}),
                    fetch(skipUrl, {...post, headers}),
                    fetch(skipUrl, {...post, mode: "no-cors"}),
                ]);
                return results.map((result) => result.value?.type ?? result.status);
            }""",
            [offline_server.url, offline_server.address.partition("#")[2], key],
        )
        assert results == ["rejected", "rejected", "rejected", "opaque"]
        assert page.frames[1].url.startswith("chrome-error:")
        other.shutdown()
    assert offline_server.get_json("state")["revision"] == 0
