"""Where Delta fails rather than give wrong rows, so do the tables that stand in for it."""

import pytest

from tests.runs.executors.spark_tasks import REFUSED, ROWS, on_spark, succeeded
from tests.support.flows import flow, log, row

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.usefixtures("empty_volumes")]

STREAMING = """
%run ./refused
%run ./rows
root = os.environ["HEADRACE_VOLUMES_ROOT"]
def copy(source, target, **options):
    stream = spark.readStream.options(**options).table(source).writeStream.trigger(availableNow=True)
    stream.option("checkpointLocation", f"{root}/check points/{target}").toTable(target).awaitTermination()
    return rows(table(target))
def collecting(stream, seen):
    return stream.writeStream.foreachBatch(lambda batch, number: seen.extend(rows(batch)))
"""
FIRST_RUN = """
%run ./streaming
spark.conf.set("spark.sql.streaming.fileSource.log.compactInterval", 2)
frame((1, "a b"), (2, "c:%")).write.partitionBy("shop").saveAsTable("main.shop.sales")
assert copy("shop.sales", "copied") == [(1, "a b"), (2, "c:%")]
sql("INSERT INTO shop.sales VALUES (3, 'd')")
assert len(copy("shop.sales", "copied")) == 3
"""
LATER_RUN = """
%run ./streaming
frame((4, "e")).write.saveAsTable("shop.sales", mode="append")
ALL = [(1, "a b"), (2, "c:%"), (3, "d"), (4, "e")]
assert copy("shop.sales", "copied", skipChangeCommits=True) == ALL
sql("DELETE FROM shop.sales WHERE day = 1")
for option in ("maxFilesPerTrigger", "skipChangeCommits", "ignoreChanges", "ignoreDeletes"):
    said = refused(lambda: copy("shop.sales", "copied", **{option: 1 if "max" in option else True}))
    assert "table shop.sales has had more than appends" in said and "new checkpoint" in said
assert rows(table("copied")) == ALL and copy("shop.sales", "rebuilt") == ALL[1:]
sql("ALTER TABLE shop.sales RENAME TO shop.sold")
assert "more than appends" in refused(lambda: copy("shop.sold", "rebuilt"))

spark.conf.set("spark.sql.streaming.checkpointLocation", f"{root}/named")
frame((1, "a"), (2, "b")).write.saveAsTable("live")
def by_table():
    return spark.readStream.table("live")
def by_path():
    return spark.readStream.schema("day int, shop string").parquet(f"{root}/dbfs/user/hive/warehouse/live")
assert "_metadata" in by_table().select("_metadata").columns
merge = "MERGE INTO live USING (SELECT 1 AS day) s ON live.day = s.day WHEN MATCHED THEN DELETE"
for number, (read, change) in enumerate((
    (by_table, lambda: sql("UPDATE live SET shop = 'x' WHERE day = 2")),
    (by_path, lambda: sql(merge)),
    (by_table, lambda: table("live").write.saveAsTable("live", mode="overwrite")),
)):
    seen = []
    running = collecting(read(), seen).queryName(f"live{number}").start()
    running.processAllAvailable()
    sql("INSERT INTO live VALUES (9, 'z')")
    running.processAllAvailable()
    before = rows(table("live"))
    change()
    assert "table default.live has had more than appends" in refused(lambda: running.awaitTermination(120))
    assert sorted(seen, key=str) == before
    assert "more than appends" in refused(collecting(read(), seen).queryName(f"live{number}").start)

frame((1, "a")).write.format("delta").save("/Volumes/lake")
assert "saved as Delta" in refused(lambda: spark.readStream.schema("day int").load(f"{root}/lake"))
seen = []
for name in "ab":
    dbutils.fs.put(f"/Volumes/landing/{name}.txt", name)
    landed = collecting(spark.readStream.text(f"{root}/landing"), seen).trigger(availableNow=True)
    landed.start(checkpointLocation=f"{root}/landed").awaitTermination()
    dbutils.fs.rm(f"/Volumes/landing/{name}.txt")
print("landed", seen)
"""
DECLARED = """
sql("CREATE TABLE main.shop.sales (day INT NOT NULL, shop STRING COMMENT 'not null') USING DELTA")
sql("INSERT INTO shop.sales VALUES (1, NULL)")
sql("CREATE TABLE nested (`a'b` STRUCT<x: INT NOT NULL, y: INT>, day INT NOT NULL) PARTITIONED BY (day)")
sql("CREATE TABLE noted (day INT NOT NULL COMMENT :note) COMMENT :note", {"note": "a"})
from pyspark.sql.types import IntegerType, StructType
spark.catalog.createTable("called", schema=StructType().add("day", IntegerType(), nullable=False))
"""
NULLS = """
%run ./streaming
def violates(call, column="day"):
    return f"column {column} of " in (said := refused(call) or "") and "is NOT NULL" in said
sql("USE shop")
bad, lacking = frame((2, "b"), (None, "c")), frame(("d",), columns="shop string")
bad.createOrReplaceTempView("bad")
for statement in (
    "INSERT INTO sales SELECT * FROM bad",
    "INSERT INTO sales (shop) VALUES ('a')",
    "INSERT OVERWRITE sales SELECT * FROM bad",
    "UPDATE sales SET day = NULL",
    "MERGE INTO sales USING bad ON false WHEN NOT MATCHED THEN INSERT *",
    "INSERT INTO default.noted VALUES (NULL)",
    "INSERT INTO default.called VALUES (NULL)",
):
    assert violates(lambda: sql(statement)), statement
assert violates(lambda: sql("INSERT INTO default.nested VALUES (struct(NULL, 1), 1)"), "a'b.x")
assert "NOT_NULL" in refused(lambda: sql("INSERT INTO default.nested VALUES (struct(1, 1), NULL)"))
sql("INSERT INTO default.nested VALUES (struct(1, NULL), 1)")
assert violates(lambda: bad.write.insertInto("sales")) and violates(bad.writeTo("sales").append)
for found in (bad, lacking):
    for mode in ("append", "overwrite"):
        assert violates(lambda: found.write.saveAsTable("sales", mode=mode)), mode
assert rows(table("sales")) == [(1, None)]

frame((2, "b")).write.saveAsTable("sales", mode="overwrite")
sql("CREATE TABLE alike LIKE sales")
wider.write.saveAsTable("sales", mode="append", mergeSchema=True)
sql("ALTER TABLE sales RENAME TO sold")
assert violates(bad.writeTo("sold").append) and violates(bad.writeTo("alike").append)
assert rows(table("sold")) == [(2, "b", None), (3, "w", 2.5)]
bad.write.saveAsTable("sold", mode="overwrite", overwriteSchema=True)
sql("CREATE OR REPLACE TABLE known AS SELECT * FROM sold WHERE day IS NOT NULL")
assert copy("known", "alike") == [(2, "b")]
bad.writeTo("known").append()
assert violates(lambda: copy("known", "alike"))
for change in ("ALTER COLUMN shop SET NOT NULL", "ADD CONSTRAINT positive CHECK (day > 0)"):
    assert "needs Delta" in refused(lambda: sql(f"ALTER TABLE sold {change}"))
assert "needs Delta" in refused(lambda: sql("CREATE TABLE checked (day INT CHECK (day > 0))"))
for start in ("CREATE TABLE checked (day INT)", "ALTER TABLE sold SET"):
    assert "needs Delta" in refused(lambda: sql(f"{start} TBLPROPERTIES ('delta.constraints.a' = 'day > 0')"))
checked = bad.writeTo("checked").tableProperty("delta.constraints.a", "day > 0")
assert "needs Delta" in refused(checked.create)
sql("ALTER TABLE sold SET TBLPROPERTIES ('delta.autoOptimize.optimizeWrite' = 'true')")
sql("INSERT INTO default.called VALUES (1)")
print("left", rows(table("sold")), rows(table("alike")))
"""
HELPERS = {"streaming.py": STREAMING, "refused.py": REFUSED, "rows.py": ROWS}


def test_a_stream_reads_appends_once_and_fails_when_its_table_is_rewritten(engine):
    files = {"first.py": FIRST_RUN, "later.py": LATER_RUN} | HELPERS
    tasks = on_spark("first", "first"), on_spark("later", "later", "first")
    run = succeeded(flow(*tasks, files=files))
    assert "landed [('a',), ('b',)]" in log(row(run, "later"))


def test_a_write_of_a_null_to_a_not_null_column_fails_whole(engine):
    files = {"declared.py": DECLARED, "nulls.py": NULLS} | HELPERS
    run = succeeded(
        flow(on_spark("declared", "declared"), on_spark("nulls", "nulls", "declared"), files=files)
    )
    assert "left [(2, 'b'), (None, 'c')] [(2, 'b')]" in log(row(run, "nulls"))
