"""Letting Ctrl-C stop a graph loop.

Python handles signals only on the main thread, and only between bytecodes. So that thread waits while
another one runs the graph.
"""

import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from graphlift.tf_private.running import Cancellation

T = TypeVar("T")

# A signal that the system hands to another thread wakes nobody.
_POLL_SECONDS = 0.1

_idle: list[queue.SimpleQueue[Callable[[], None]]] = []
os.register_at_fork(after_in_child=_idle.clear)


def _serve(jobs: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()


def _worker() -> queue.SimpleQueue[Callable[[], None]]:
    if _idle:
        return _idle.pop()
    jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
    threading.Thread(target=_serve, args=(jobs,), name="graphlift", daemon=True).start()
    return jobs


def interruptibly(run: Callable[[Any], T]) -> T:
    """`run(cancellation)`, cancelled if a signal's handler raises meanwhile."""
    if threading.current_thread() is not threading.main_thread():
        return run(None)
    stop, done, outcome = Cancellation(), threading.Lock(), dict[str, Any]()

    def job() -> None:
        try:
            outcome["result"] = run(stop)
        except BaseException as error:
            outcome["error"] = error
        done.release()

    done.acquire()
    worker = _worker()
    try:
        worker.put(job)
        while not done.acquire(timeout=_POLL_SECONDS):
            pass
    except BaseException:
        stop.start_cancel()
        while not outcome:
            done.acquire(timeout=_POLL_SECONDS)
        raise
    finally:
        _idle.append(worker)
    if "error" in outcome:
        raise outcome.pop("error")
    return outcome["result"]  # type: ignore[no-any-return]
