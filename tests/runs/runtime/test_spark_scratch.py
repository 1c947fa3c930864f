import os
import subprocess
import sys
from pathlib import Path

TASK = """
from runs.runtime.databricks.spark_scratch import own_folder
open(own_folder() + "/shuffled", "w").close()
print(own_folder(), flush=True)
input()
"""


def test_a_folder_goes_with_its_task_or_after_a_kill_with_the_next_and_never_while_in_use(tmp_path):
    def begin():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        task = subprocess.Popen([sys.executable, "-c", TASK], env=os.environ | {"TMPDIR": tmp_path}, **pipes)
        return task, Path(task.stdout.readline().strip())

    (working, in_use), (killed, left) = begin(), begin()
    killed.kill()
    killed.communicate()
    assert set(tmp_path.iterdir()) == {in_use, left}
    begin()[0].communicate("\n")
    assert list(tmp_path.glob("*/*")) == [in_use / "shuffled"]
    working.communicate("\n")
    assert list(tmp_path.iterdir()) == []
