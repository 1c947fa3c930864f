"""Runs notebooks on real pyspark, with helpers that they include by %run."""

from tests.support import flows
from tests.support.flows import log, task
from tests.support.waiting import wait_for

PYSPARK = "pyspark==4.3.0"
CLUSTER = {
    "spark_env_vars": {
        "PYSPARK_PYTHON": "/databricks/python3/bin/python3",
        # Java starts sooner with these.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
}
REFUSED = """
def refused(call):
    try:
        call()
    except Exception as error:
        return str(error)
"""
ROWS = """
import os
from pyspark.sql import functions as F
spark.conf.set("spark.sql.shuffle.partitions", 2)
def frame(*rows, columns="day int, shop string"):
    return spark.createDataFrame(list(rows), columns).coalesce(1)
def rows(found):
    return sorted(map(tuple, found.collect()), key=str)
broken = spark.range(2, numPartitions=2).selectExpr(
    "9 AS day", "if(id = 1, raise_error('bad row'), 'x') AS shop"
)
wider = frame((2.5, "w", 3), columns="tip double, SHOP string, day int")
"""


def on_spark(key, path, *after, **parameters):
    body = {"notebook_path": path, "base_parameters": parameters}
    return task(
        key, *after, notebook_task=body, libraries=[{"pypi": {"package": PYSPARK}}], new_cluster=CLUSTER
    )


def succeeded(published):
    run = flows.start(published)
    wait_for(lambda: run.refresh_from_db() or run.state.ended, "Spark to end", 600)
    assert run.state == "SUCCEEDED", "\n".join(log(each)[-3000:] for each in run.tasks.all())
    return run
