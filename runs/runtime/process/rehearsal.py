"""What a task's process does while it waits for its launch request.

A fork shares its parent's memory, and stops for a few microseconds at each page that it first touches. That
is most of a small task's time. So it goes through the usual steps beforehand, for the sake of their pages.
"""

import gc
import json
import select

from . import shutdown

_REQUEST = b'{"code": "a\\nb", "file": null, "arguments": [], "widgets": {}, "attempt": [1, true, 1.5]}'
_CODE = """
import os
with open(os.devnull, 'a', encoding='utf-8') as file:
    if os.path.exists(file.name):
        file.write(f'{len([each for each in "ab"]) / 3:.2f}\\n')
"""


def rehearse(channel_fd: int) -> None:
    """Stops as soon as the request is there."""
    for step in (_read, _execute, _end):
        if select.select([channel_fd], [], [], 0)[0]:
            return
        step()


def _read() -> None:
    json.loads(_REQUEST.decode())


def _execute() -> None:
    exec(compile(_CODE, "<rehearsal>", "exec", dont_inherit=True), {})


def _end() -> None:
    shutdown.flush_files()
    gc.collect(1)
    gc.freeze()  # or the survivors would count as the task's old objects, and cost it a full collection
