"""Deferring SIGTERM and SIGINT until a safe point."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
EXIT_STATUS_STOPPED = 75  # EX_TEMPFAIL of sysexits.h
# Signals within this interval count as one: `timeout` and torchrun forward one that the whole job received.
DEBOUNCE_SECONDS = 1


@contextmanager
def handle_stop_signals() -> Iterator[threading.Event]:
    """Yield an event that the first SIGTERM or SIGINT sets. A second signal exits the process immediately.

    Outside the main thread, where Python cannot install handlers, the event is never set.
    """
    stop_event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop_event
        return
    first_signal_time = 0.0

    def handle_signal(signal_number: int, _frame: object) -> None:
        nonlocal first_signal_time
        if not stop_event.is_set():
            first_signal_time = monotonic()
            stop_event.set()
        elif monotonic() - first_signal_time > DEBOUNCE_SECONDS:
            os._exit(128 + signal_number)

    previous_handlers = {number: signal.signal(number, handle_signal) for number in STOP_SIGNALS}
    try:
        yield stop_event
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
