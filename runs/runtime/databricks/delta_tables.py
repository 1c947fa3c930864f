"""Says what to use in place of `delta.tables`, which needs Delta's Java part."""

from collections.abc import Callable
from functools import wraps
from typing import Any

INSTEAD = (
    "delta.tables needs a session that is built with delta-spark, and Spark's tables are Parquet here. "
    "Use MERGE, UPDATE or DELETE in spark.sql, and spark.catalog.tableExists."
)


def adapt(tables: Any) -> None:
    """`tables` is the module `delta.tables`, which has just been imported."""
    owner = getattr(tables, "DeltaTable", None)  # a project's own package may have that name
    for name, method in list(vars(owner).items()) if owner else ():
        if isinstance(method, classmethod):
            setattr(owner, name, classmethod(_explained(method.__func__)))


def _explained(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except TypeError as error:
            if "'JavaPackage' object is not callable" in str(error):
                raise NotImplementedError(INSTEAD) from None
            raise

    return call
