"""Load an encoder from a directory, the cache or the Hugging Face Hub."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from classmark.core.errors import UnavailableError, UsageError
from classmark.core.formatting import format_names
from classmark.core.runtime.cache import load_cached_arrays
from classmark.core.text.language import is_english
from classmark.features.encoders.checkpoint import POOLING_FILE, REQUIRED_FILES, read_checkpoint
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.encoders.windows import WINDOW_TOKENS

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ALIASES = {name.partition("/")[2]: name for name in (ENGLISH_ENCODER, MULTILINGUAL_ENCODER)}
_GRAPH_VERSION = 1  # increment when `build_graph` changes, to invalidate cached graphs

log = logging.getLogger(__name__)


def load_encoder(name: str) -> OnnxEncoder:
    """Return the encoder in directory `name`, or Hub model `name`, which is downloaded once."""
    if Path(name := resolve_model_name(name)).is_dir():
        return _build_encoder(Path(name))

    def fetch_arrays() -> dict[str, np.ndarray]:
        log.warning("Downloading and converting the encoder %s (first use only).", name)
        return _build_encoder(_download_model(name)).to_arrays()

    cache_key = f"encoders/{quote(name, safe='')}-{_GRAPH_VERSION}"
    return OnnxEncoder.from_arrays(load_cached_arrays(cache_key, fetch_arrays))


def select_default_encoder(sample: Sequence[str]) -> str:
    """Return the Hub name of the default encoder for the language of the texts in `sample`."""
    return ENGLISH_ENCODER if is_english(sample) else MULTILINGUAL_ENCODER


def resolve_model_name(name: str) -> str:
    """Return the directory path or the full Hub name that `name` refers to."""
    if (directory := Path(name).expanduser()).is_dir():
        return str(directory)
    if name.startswith((".", "/", "~")):
        raise UsageError(f"The encoder directory {name} does not exist.")
    return _ALIASES.get(name, name)


def get_display_name(name: str) -> str:
    """Return `name` without its parent directories, for storage in a model file."""
    return Path(name).name if Path(name).expanduser().is_dir() else name


def build_load_error(name: str, error: Exception) -> Exception:
    """Return the exception to raise when a library fails with `error` to load model `name`."""
    cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    if Path(name).is_dir():
        return UsageError(f"The model in {name} cannot be opened: {cause}.")
    return UnavailableError("it could not be downloaded", f"{name}: {cause}")


@contextlib.contextmanager
def require_explicit_model(model: str) -> Iterator[None]:
    """Convert `UnavailableError` to `UsageError` unless `model` is "auto", to expose typos."""
    try:
        yield
    except UnavailableError as cause:
        if model == "auto":
            raise
        message = f"The encoder {model!r} is not a directory, and {cause}. Check its spelling."
        raise UsageError(message) from None


def _download_model(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        paths = [Path(hf_hub_download(name, file_name)) for file_name in REQUIRED_FILES]
    except Exception as error:  # raised by several libraries, with no common base class
        raise build_load_error(name, error) from None
    with contextlib.suppress(Exception):  # only sentence-transformers models have this file
        hf_hub_download(name, POOLING_FILE)
    return paths[0].parent


def _build_encoder(directory: Path) -> OnnxEncoder:
    from classmark.features.encoders.onnx_export import build_graph

    if missing := [name for name in REQUIRED_FILES if not (directory / name).is_file()]:
        raise UsageError(f"The encoder directory {directory} has no {format_names(missing)}.")
    try:
        graph = build_graph(read_checkpoint(directory), WINDOW_TOKENS)
    except KeyError as key:
        raise UsageError(f"The model in {directory} is not BERT-style: it has no {key}.") from None
    return OnnxEncoder.from_bytes(graph, (directory / "tokenizer.json").read_bytes())
