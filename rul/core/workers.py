"""Setup that is common to all pools of worker processes."""

import os
import threading
import time

THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_POLL_INTERVAL_SECONDS = 0.2


def start_parent_watchdog(parent_pid: int) -> None:
    """Start a daemon thread that terminates this process once the process `parent_pid` is no longer its parent."""

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_POLL_INTERVAL_SECONDS)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()
