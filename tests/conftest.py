import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings
from support.samples import LABELS, TEXTS, generate_noisy_topics, write_csv

import classmark
from classmark.cli.app import main
from classmark.core.errors import UnavailableError
from classmark.core.runtime.cache import get_cache_directory
from classmark.features.encoders import loading

PUBLIC_DATA = Path(os.environ.get("CLASSMARK_DATA", Path(__file__).parents[2] / "shared" / "data"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def table(self):
        return pl.read_csv(self.stdout.encode(), infer_schema=False)


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Run the command line in a scratch directory, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, exit_code=0):
        monkeypatch.setattr(sys, "argv", ["classmark", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        result = CommandResult(exit_info.value.code, *capfd.readouterr())
        assert result.exit_code == exit_code, result.stderr
        return result

    return run_command


@pytest.fixture(scope="session")
def papers():
    """The demo's texts and labels."""
    texts, labels = classmark.read(Path(classmark.__file__).parent / "demo" / "papers.csv")
    return (texts["title"] + "\n" + texts["abstract"]).to_list(), labels


@pytest.fixture(scope="session")
def fast_model(papers):
    return classmark.Classifier("fast").fit(*papers)


def _load_encoder_or_skip(name):
    try:
        return loading.load_encoder(name)
    except UnavailableError as error:
        pytest.skip(f"the encoder is unavailable: {error}")


@pytest.fixture(scope="session")
def english_encoder():
    return _load_encoder_or_skip(loading.ENGLISH_ENCODER)


@pytest.fixture(scope="session")
def multilingual_encoder():
    return _load_encoder_or_skip(loading.MULTILINGUAL_ENCODER)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from support.tiny_encoders import save_tiny_encoder

    save_tiny_encoder(directory := tmp_path_factory.mktemp("tiny"))
    return directory


@pytest.fixture(scope="session")
def word_encoder(tmp_path_factory, papers):
    """A tiny encoder with a word-level vocabulary, which can learn topics."""
    from support.tiny_encoders import save_tiny_encoder

    text = " ".join([*papers[0], *generate_noisy_topics(100)[0]]).lower()
    words = sorted(set(re.findall(r"[a-z]{2,}", text)))
    save_tiny_encoder(directory := tmp_path_factory.mktemp("words"), words=words, noise=0)
    return directory


@pytest.fixture(scope="session")
def default_model(papers, english_encoder):
    return classmark.Classifier().fit(*papers)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (executable := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """A browser page that fails the test on a request to another host or a console error."""
    page, requests, console_errors = browser.new_page(), [], []
    page.set_default_timeout(20_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on(
        "console", lambda message: message.type == "error" and console_errors.append(message.text)
    )
    yield page
    page.close()
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:"))] == []
    assert console_errors == []


@pytest.fixture
def offline(tmp_path):
    """The environment of a machine with no network and no encoder in its caches."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "kernels").symlink_to(get_cache_directory() / "kernels")
    return os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "CLASSMARK_CACHE": str(tmp_path / "cache"),
    }


@pytest.fixture
def model_file(cli, tmp_path):
    """A fast model of the samples, trained from the columns `text` and `label`."""
    write_csv(tmp_path / "samples.csv", [("text", "label"), *zip(TEXTS, LABELS, strict=True)])
    cli("train", "samples.csv", "-o", "samples.classmark", "--effort", "fast")
    return tmp_path / "samples.classmark"


@pytest.fixture(scope="session")
def public_data():
    if not PUBLIC_DATA.is_dir():
        pytest.skip("the public data sets are absent")
    return PUBLIC_DATA


@pytest.fixture(scope="session")
def wordnet():
    import nltk

    from classmark.features.word_vectors.wordnet import hypernyms, pos_tagging

    nltk.data.path.append(str(PUBLIC_DATA / "nltk_data"))
    try:
        pos_tagging.load_tagger()
        return hypernyms.load_wordnet()
    except classmark.DataError as error:
        pytest.skip(str(error))
