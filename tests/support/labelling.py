"""Run `classmark label` in a real process, and drive its API and its page."""

import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from support.servers import Server, wait_until


@dataclass
class LabellingServer(Server):
    address: str
    """The printed address, which has the secret."""

    def __post_init__(self):
        self.client = self.create_client(urlsplit(self.address).fragment)

    def get_json(self, path, **parameters):
        return self.client.get(f"/v1/{path}", params=parameters).raise_for_status().json()

    def post_action(self, kind, request_id=None, **body):
        parameters = {"request_id": request_id or uuid.uuid4().hex}
        return self.client.post(f"/v1/actions/{kind}", params=parameters, json=body)

    def label_card(self, choose_label):
        """Give the current row the label `choose_label(text)`, and return that row."""
        card = self.get_json("card")["card"]
        labels, key = [choose_label(card["text"])], card["key"]
        response = self.post_action(
            "label", expected_labels={key: None}, labels=labels, queried_key=key
        )
        response.raise_for_status()
        return card

    def get_labels(self):
        """Return the labels of the first page of labelled rows, by key."""
        return {x["key"]: x["labels"] for x in self.get_json("rows", status="labelled")["rows"]}

    def wait_for_state(self, predicate):
        """Return the first state that satisfies `predicate`."""
        return wait_until(lambda: predicate(state := self.get_json("state")) and state, 120)


@contextmanager
def run_labelling_server(*arguments, environment=None):
    """Run `classmark label` with `arguments`, and yield its `LabellingServer`."""
    command = [sys.executable, "-m", "classmark", "label", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment, start_new_session=True
    ) as process:
        address = process.stdout.readline().strip()
        assert address, "the server ended before it printed its address"
        server = LabellingServer(process, urlsplit(address).port, address)
        try:
            yield server
        finally:
            server.client.close()
            server.kill_process_group()


def wait_for_card(page):
    """Wait until `page` accepts keys for a row, and return that row's key."""
    return page.locator("#labeller[data-ready] #row-text").get_attribute("data-row-key")


def press_key(page, key):
    """Press `key` on the row that `page` shows, wait for the next row, and return the first."""
    row_key = wait_for_card(page)
    page.keyboard.press(key)
    page.wait_for_selector(f'#row-text[data-row-key="{row_key}"]', state="detached")
    return row_key
