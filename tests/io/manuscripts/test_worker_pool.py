import os
import signal
import sys

import pytest
from support.papers import (
    Paper,
    render_pdf,
)

import classmark
from classmark.io.manuscripts import limits, worker_pool

PAPER = Paper()


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX signals")
@pytest.mark.parametrize(
    ("signal_name", "message"), [("SIGSTOP", "more than 2 seconds"), ("SIGSEGV", "crashed")]
)
def test_pool_recovers_from_worker_timeout_or_crash(extract, monkeypatch, signal_name, message):
    acquire_worker = worker_pool._acquire_worker

    def acquire_signalled_worker():
        os.kill((worker := acquire_worker()).pid, getattr(signal, signal_name))
        return worker

    with monkeypatch.context() as patch:
        patch.setattr(worker_pool, "_acquire_worker", acquire_signalled_worker)
        patch.setattr(limits, "TIMEOUT_SECONDS", 2)
        with pytest.raises(classmark.DataError, match=message):
            extract(render_pdf(PAPER))
    assert extract(render_pdf(PAPER)).title == PAPER.title
