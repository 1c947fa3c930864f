"""Ends several attempts in one transaction, when they would otherwise queue for the same lock."""

import threading
from concurrent.futures import Future
from weakref import WeakValueDictionary

from django.db import connection

from runs.engine import claiming
from runs.engine.claiming import Claim, Ending
from runs.infra.outages import is_outage


class _LockQueue:
    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.waiting: list[tuple[Ending, Future[Claim | None]]] = []


class FinishBatcher:
    """Never waits for a batch to fill. A slot that gets its turn commits all that queued meanwhile."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queues: WeakValueDictionary[int, _LockQueue] = WeakValueDictionary()

    def finish(self, ending: Ending) -> Claim | None:
        """Blocks until the ending is committed. Returns the slot's next attempt, if one was claimed."""
        result: Future[Claim | None] = Future()
        # SQLite has one lock for all runs.
        run_id = 0 if connection.vendor == "sqlite" else ending.claim.run.pk
        with self._lock:
            queue = self._queues.setdefault(run_id, _LockQueue())
            queue.waiting.append((ending, result))
        with queue.turn:
            if not result.done():
                with self._lock:
                    batch, queue.waiting = queue.waiting, []
                _commit(batch)
        return result.result()


def _commit(batch: list[tuple[Ending, Future[Claim | None]]]) -> None:
    try:
        claims = claiming.finish(*(ending for ending, _ in batch))
    except Exception as error:
        for each in batch:
            if len(batch) == 1 or is_outage(error):
                each[1].set_exception(error)
            else:  # one result that cannot be stored must not fail the others
                _commit([each])
    else:
        for ending, result in batch:
            result.set_result(claims.get(ending.slot.number) if ending.slot else None)
