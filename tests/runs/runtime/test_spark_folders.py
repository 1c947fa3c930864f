"""A folder gets all of a write's files or none, whenever its writer fails or is killed."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from runs.runtime.databricks.spark_commits import Commits
from runs.runtime.databricks.spark_folders import Folders

OLD, NEW = {"day=1/a", "day=2/b"}, {"day=2/c", "day=3/d"}
RESULTS = {"replace": NEW, "append": OLD | NEW, "replace_partitions": {"day=1/a"} | NEW}


def making(names):
    def write(folder):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()

    return write


def write(home, way, make):
    with Folders(home).writing(home / "lake" / "sales") as target:
        getattr(target, way)(make)


def read(home, part=""):
    folder = home / "lake" / "sales"
    with Folders(home).reading([folder / part]):
        return {str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file()}


class Killed(BaseException):
    pass


def is_killed(home, way, steps):
    """After so many renames it makes no other, and clears nothing away."""
    left, replace = iter(range(steps)), os.replace

    def die(*_):
        raise Killed

    def rename(source, target):
        if next(left, None) is None:
            patch.setattr(Commits, "finish", die)
            die()
        replace(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", rename)
        try:
            write(home, way, making(NEW))
        except Killed:
            return True
    return False


@pytest.mark.parametrize("way", RESULTS)
def test_a_reader_finds_the_old_files_or_the_new_ones_after_a_kill_at_any_step(tmp_path, way):
    for steps in count():
        write(home := tmp_path / str(steps), "replace", making(OLD))
        killed = is_killed(home, way, steps)
        assert read(home, "day=2") == (RESULTS[way] if steps else OLD)
        write(home, "append", making({"e"}))
        assert os.listdir(home / "lake") == ["sales"]
        if not killed:
            break
    assert steps >= 3


@pytest.mark.parametrize("way", RESULTS)
def test_a_failed_write_changes_nothing(tmp_path, way):
    def fail(folder):
        making(NEW)(folder)
        raise ZeroDivisionError

    write(tmp_path, "replace", making(OLD))
    with pytest.raises(ZeroDivisionError):
        write(tmp_path, way, fail)
    assert read(tmp_path) == OLD and os.listdir(tmp_path / "lake") == ["sales"]


def test_parallel_appends_keep_each_others_files_and_those_of_another_program(tmp_path):
    def append(name):
        def make(staged):
            making({name})(staged)
            making({f"other_{name}"})(tmp_path / "lake" / "sales")

        write(tmp_path, "append", make)

    with ThreadPoolExecutor() as pool:
        list(pool.map(append, "abcd"))
    assert read(tmp_path) == {*"abcd", *(f"other_{name}" for name in "abcd")}


def test_an_overwrite_replaces_a_single_file(tmp_path):
    making({"lake/sales"})(tmp_path)
    assert is_killed(tmp_path, "replace", 2)
    assert read(tmp_path) == NEW


def test_a_commit_that_could_not_end_does_not_begin(tmp_path):
    write(tmp_path, "replace", making({"day=3"}))
    with pytest.raises(PermissionError, match="no folder"):
        write(tmp_path, "append", making(NEW))
    assert read(tmp_path) == {"day=3"}
