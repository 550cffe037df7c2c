"""The worker process: one JSON request per line of stdin, one JSON response per line of stdout.

An empty output line is a heartbeat during a long job.
"""

import contextlib
import json
import logging
import os
import sys
from functools import partial
from pathlib import Path

from classmark.core.errors import ClassmarkError
from classmark.io.manuscripts import limits
from classmark.io.manuscripts.parser import read_document


def main() -> None:
    """Serve requests until stdin is closed."""
    send_line = partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
    os.dup2(2, 1)  # keeps output from parser libraries out of the responses
    logging.disable()
    with contextlib.suppress(ImportError, ValueError, OSError):  # not supported on every platform
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_MEMORY_BYTES,) * 2)

    for request in sys.stdin:
        path, read_all_pages, encoding, follow_inputs = json.loads(request)
        try:
            response = read_document(Path(path), read_all_pages, encoding, send_line, follow_inputs)
        except ClassmarkError as error:
            response = {"error": str(error), "error_code": getattr(error.__cause__, "errno", None)}
        except MemoryError:
            response = {"error": "Reading the file takes more memory than is allowed."}
        except Exception as error:  # parsers raise many exception types on a corrupt file
            response = {"error": f"The file is damaged ({type(error).__name__})."}
        send_line(json.dumps(response))


if __name__ == "__main__":
    main()
