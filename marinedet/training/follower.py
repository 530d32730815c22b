"""A further training process on this machine. Neither it nor the leader is left waiting on a GPU if the other dies."""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from marinedet.errors import MarinedetError
from marinedet.progress import log

GRACE_SECONDS = 60  # for the leader to meet the same error and report it


@contextmanager
def follower(work: Callable[[], object], device: str) -> Iterator[None]:
    """Run `work`, which must be picklable, in a process that ends with this block."""
    # In a session of its own, so that Ctrl-C reaches only the leader, which then stops them all at one step.
    process = subprocess.Popen([sys.executable, "-m", __name__], stdin=subprocess.PIPE, start_new_session=True)
    over = threading.Event()

    def watch() -> None:
        if process.wait() and not over.wait(GRACE_SECONDS):
            log.error("The training process on %s died. The last checkpoint is intact.", device)
            os._exit(1)  # a thread that waits in a GPU collective cannot be interrupted

    assert process.stdin is not None
    with process.stdin as pipe:
        try:
            pickle.dump(work, pipe)
            pipe.flush()
            threading.Thread(target=watch, daemon=True).start()
            yield
        finally:
            over.set()
            process.kill()
            process.wait()


def _end_with_the_leader() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the leader's end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    log.setLevel(logging.ERROR)  # the leader gives the notices
    task = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_leader, daemon=True).start()
    try:
        task()
    except KeyboardInterrupt:
        pass  # the leader asked them all to stop
    except MarinedetError as error:
        # The leader meets every mistake of the user's too, but not another device's lack of memory.
        sys.exit(str(error) if isinstance(error.__cause__, RuntimeError) else 1)
