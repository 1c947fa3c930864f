"""`delta.tables` fails with the way round, whether delta-spark is installed or not."""

import sys
from importlib import import_module
from importlib.util import find_spec

import pytest

from headrace.testing import fake_dbutils

WITHOUT_ITS_JAR = """
class DeltaTable:
    @classmethod
    def forName(cls, session, name):
        raise TypeError("'JavaPackage' object is not callable")
"""


def test_importing_it_says_what_to_use_and_looking_for_it_raises_nothing():
    with fake_dbutils():
        assert find_spec("delta") is None
        with pytest.raises(ModuleNotFoundError, match="Use MERGE"):
            import_module("delta.tables")


def test_the_package_without_its_java_part_says_so_too(tmp_path, monkeypatch):
    (tmp_path / "delta").mkdir()
    (tmp_path / "delta" / "tables.py").write_text(WITHOUT_ITS_JAR)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        with fake_dbutils(), pytest.raises(NotImplementedError, match="Use MERGE"):
            import_module("delta.tables").DeltaTable.forName(None, "sales")
    finally:
        del sys.modules["delta"], sys.modules["delta.tables"]
