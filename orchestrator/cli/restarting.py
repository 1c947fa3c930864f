"""Ends a flow's runs to make way for a new one, for `bundle run --restart`."""

import time
import uuid
from typing import TYPE_CHECKING, Any

from jobs.spec.words import counted
from orchestrator.cli.client import Server
from orchestrator.cli.listings import in_pages
from orchestrator.cli.output import note

if TYPE_CHECKING:
    from jobs.spec.job import Job


def make_way(server: Server, job: "Job", request: dict[str, Any]) -> dict[str, Any]:
    """Cancels the runs of the deployed `job`, and waits for them. Returns the `run-now` to send next."""
    _require_startable(job, request)
    own = None
    if job.continuous is not None and server.is_running:
        # The scheduler would fill the gap with a run of its own, so this one queues up first.
        request = request | {"queue": {"enabled": True}, "idempotency_token": uuid.uuid4().hex}
        own = server.post("2.2/jobs/run-now", **request)["run_id"]
    if runs := _active(server, request["job_id"]) - {own}:
        note(f"Canceling {counted(len(runs), 'active run')} first.")
        with server.executing():  # with no server, this ends the tasks of a command that was killed
            # From the newest, or canceling an older run would admit a queued one.
            for run_id in sorted(runs, reverse=True):
                server.post("2.2/jobs/runs/cancel", run_id=run_id)
            while runs & _active(server, request["job_id"]):
                time.sleep(0.2)
    return request


def _require_startable(job: "Job", request: dict[str, Any]) -> None:
    """A mistyped option must not cost the runs that are under way."""
    from jobs.rules.selection import Selection
    from jobs.spec.overrides import KINDS, require_effect
    from jobs.spec.parameters import complete_values

    Selection.parse(job, request["only"])
    complete_values(job.parameters, request["job_parameters"])
    require_effect(job, {kind: request[kind] for kind in KINDS if request.get(kind)})


def _active(server: Server, job_id: int) -> set[int]:
    runs = in_pages(server, "2.2/jobs/runs/list", "runs", job_id=job_id, active_only=True)
    return {run["run_id"] for run in runs}
