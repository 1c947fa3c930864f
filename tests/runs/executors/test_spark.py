"""Notebooks from Databricks, on real pyspark."""

import pytest

from tests.runs.executors.spark_tasks import REFUSED, ROWS, on_spark, succeeded
from tests.runs.launching import source_notebook
from tests.support import flows
from tests.support.flows import flow, log, row
from tests.support.people import person
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.usefixtures("empty_volumes")]

BRONZE = source_notebook(
    """
    shop = dbutils.widgets.get("shop")
    dbutils.fs.put(f"/Volumes/raw/{shop}.csv", f"shop,amount\\n{shop},10\\n{shop},20\\n{shop},\\n", True)
    orders = spark.read.option("header", True).csv(f"/Volumes/raw/{shop}.csv", inferSchema=True)
    orders.write.format("delta").mode("append").partitionBy("shop").saveAsTable("bronze")
    """
)
SILVER = source_notebook(
    """
    from pyspark.sql import SparkSession
    spark = SparkSession.builder.appName("silver").getOrCreate()
    sql("CREATE SCHEMA IF NOT EXISTS sales")
    clean = table("bronze").dropna().withColumn("shop", udf(lambda text: text.upper())("shop"))
    clean.write.mode("overwrite").saveAsTable("sales.silver")
    """,
    """%sql
    CREATE OR REPLACE TABLE sales.gold USING DELTA AS
    SELECT shop, sum(amount) AS total FROM sales.silver GROUP BY shop;
    -- It's sorted before what it reads; that must not matter.
    CREATE OR REPLACE VIEW best AS SELECT * FROM sales.gold WHERE shop <> ';'
    """,
)
GOLD = source_notebook(
    "%sql\nSELECT * FROM best WHERE total > :least ORDER BY shop",
    """
    assert sc.parallelize([1, 2]).map(lambda number: number * 2).sum() == 6
    assert sqlContext.sql("SELECT * FROM bronze WHERE shop = 'north'").count() % 3 == 0
    print("totals", [tuple(row) for row in _sqldf.collect()])
    """,
)
CHANGES = """
%run ./refused
def rows():
    return sorted(row.id for row in table("kept").collect())

spark.range(3).write.saveAsTable("kept")
spark.range(3).write.saveAsTable("dropped")
table("kept").where("id > 0").write.saveAsTable("kept", mode="overwrite")
broken = spark.range(1).selectExpr("cast(raise_error('bad row') AS long) AS id").write.mode("overwrite")
assert "bad row" in refused(lambda: broken.saveAsTable("kept"))
part = spark.range(1).write.mode("overwrite").option("replaceWhere", "id = 0")
assert "not a part of it" in refused(lambda: part.saveAsTable("kept"))
assert rows() == [1, 2]

before = table("kept")
assert refused(lambda: dbutils.notebook.run("other"))
assert rows() == [1, 2, 7] and before.count() == 2
assert [row.id for row in table("replaced").collect()] == ["new"]
spark.range(1).write.saveAsTable("replaced", mode="overwrite")
assert not [each for each in dbutils.fs.ls("/user/hive/warehouse") if "staged" in each.name]
assert not spark.catalog.tableExists("dropped") and table("renamed").columns == ["a", "b"]
spark.range(1).write.saveAsTable("dropped")
table("dropped").display()
"""
OTHER = """
sql("INSERT INTO kept VALUES (7)")
sql("DROP TABLE dropped")
sql("CREATE TABLE made (a INT)")
sql("ALTER TABLE made ADD COLUMN b STRING")
sql("ALTER TABLE made RENAME TO renamed")
spark.range(3).write.saveAsTable("replaced")

import os, signal
def die_once_the_old_table_is_gone(source, target, replace=os.replace):
    replace(source, target)
    if str(source).endswith("/replaced"):
        os.kill(os.getpid(), signal.SIGKILL)
os.replace = die_once_the_old_table_is_gone
sql("CREATE OR REPLACE TABLE replaced AS SELECT 'new' AS id")
"""
UNITY = source_notebook(
    "%run ./refused",
    """
    def rows(name="main.shop.stock"):
        return sorted(map(tuple, table(name).collect()), key=str)
    def frame(*rows):
        return spark.createDataFrame(list(rows), "id int, location string")
    spark.conf.set("spark.sql.shuffle.partitions", 2)
    frame((1, "a"), (2, "b"), (3, None)).write.format("delta").saveAsTable("main.shop.stock")
    assert spark.catalog.tableExists("main.shop.stock") and not spark.catalog.tableExists("main.no.stock")
    assert "same schema as main.shop" in refused(lambda: sql("DROP TABLE dev.shop.stock"))
    frame((1, "A"), (2, "gone"), (4, "d"), (5, "gone")).createOrReplaceTempView("news")
    """,
    """%sql
    CREATE CATALOG IF NOT EXISTS main; USE CATALOG main; USE SCHEMA shop;
    MERGE INTO main.shop.stock AS t USING (SELECT * FROM news) s ON t.id = s.id -- by key
    WHEN MATCHED AND s.location = 'gone' THEN DELETE
    WHEN MATCHED THEN UPDATE SET t.location = CASE WHEN s.id = 1 THEN concat(s.location, ', then') END
    WHEN NOT MATCHED AND s.location <> 'gone' THEN INSERT *;
    OPTIMIZE stock
    """,
    """
    assert rows() == [(1, "A, then"), (3, None), (4, "d")]
    merge = "MERGE INTO stock USING news ON {} WHEN MATCHED THEN UPDATE SET *"
    assert "several rows of the source" in refused(lambda: sql(merge.format("stock.id <= news.id")))
    assert table("stock").cache().count() == 3
    sql("DELETE FROM IDENTIFIER(:name) WHERE location = :old", {"name": "main.shop.stock", "old": "d"})
    assert rows() == [(1, "A, then"), (3, None)]
    sql("UPDATE stock SET location = 'c', id = id * 2 WHERE id NOT IN (SELECT id FROM news)")
    assert rows() == [(1, "A, then"), (6, "c")]
    sql('''MERGE INTO stock t USING news s ON t.id < s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (id)
        WHEN NOT MATCHED BY SOURCE THEN DELETE''')
    assert rows() == [(1, "A, then"), (1, None)]
    """,
    """
    sql("CREATE OR REPLACE TABLE days (location STRING, day INT) USING DELTA PARTITIONED BY (day)")
    sql("INSERT INTO days VALUES ('a', 1), ('b', 2)")
    sql("INSERT OVERWRITE main.shop.days PARTITION (day = 2) SELECT upper(location) FROM days WHERE day = 2")
    spark.createDataFrame([("c", 3)]).write.insertInto("main.shop.days")
    assert rows("days") == [("B", 2), ("a", 1), ("c", 3)]
    assert sql("SELECT * FROM main.shop.stock, main.shop.days").count() == 6
    assert "has no column id" in refused(lambda: spark.range(1).write.saveAsTable("days", mode="append"))
    assert "needs Delta" in refused(lambda: sql("SELECT * FROM days VERSION AS OF 0"))
    assert "needs delta-spark" in refused(lambda: sql("SELECT * FROM delta.`/Volumes/d`"))
    assert "needs Databricks" in refused(lambda: sql("DESCRIBE HISTORY days"))

    def copy_new_rows():
        stream = spark.readStream.table("main.shop.stock").writeStream.format("delta")
        stream = stream.option("checkpointLocation", os.environ["HEADRACE_VOLUMES_ROOT"] + "/checkpoint")
        stream.trigger(availableNow=True).toTable("main.shop.copy").awaitTermination()
    import os
    copy_new_rows()
    frame((9, "z")).write.saveAsTable("stock", mode="append")
    copy_new_rows()
    assert rows("copy") == rows() == [(1, "A, then"), (1, None), (9, "z")]
    assert "only its stream" in refused(lambda: sql("INSERT INTO copy VALUES (0, '')"))

    def upsert(batch, number):
        batch.createOrReplaceTempView("batch")
        batch.sparkSession.sql("MERGE INTO ids USING batch ON false WHEN NOT MATCHED THEN INSERT *")
    sql("CREATE TABLE ids (id INT)")
    stream = spark.readStream.option("maxFilesPerTrigger", 1).table("stock").writeStream.foreachBatch(upsert)
    stream.trigger(availableNow=True).start().awaitTermination()
    assert rows("ids") == [(1,), (1,), (9,)]

    outdated = table("days")
    sql("TRUNCATE TABLE days")
    assert "FILE_NOT_EXIST" in refused(outdated.count)
    print("left", rows("days"))
    """,
)
WRITE_TO = """
%run ./refused
%run ./rows
assert "TABLE_OR_VIEW_NOT_FOUND" in refused(frame((1, "a")).writeTo("sales").append)
assert "TABLE_OR_VIEW_NOT_FOUND" in refused(frame((1, "a")).writeTo("sales").replace)
frame((0, "old")).writeTo("main.shop.sales").createOrReplace()
sql("USE shop")
new = frame((1, "a")).writeTo("main.shop.sales").using("delta").tableProperty("owner's", "us")
new.partitionedBy(F.col("day")).createOrReplace()
assert "ALREADY_EXISTS" in refused(new.create)
assert "needs Delta" in refused(new.overwritePartitions)
assert "withColumn" in refused(new.partitionedBy(F.days("day")).createOrReplace)
frame((2, "b")).writeTo("sales").append()
assert "bad row" in refused(broken.writeTo("sales").append)
assert "bad row" in refused(broken.writeTo("sales").createOrReplace)

assert "mergeSchema" in refused(wider.writeTo("sales").append)
merging = broken.withColumn("lost", F.lit(1)).write.option("mergeSchema", True)
assert "bad row" in refused(lambda: merging.saveAsTable("sales", mode="append"))
wider.write.format("delta").mode("append").option("mergeSchema", "true").saveAsTable("sales")
frame((4,), columns="day int").write.mode("append").saveAsTable("sales")
ALL = [("a", None, 1), ("b", None, 2), ("w", 2.5, 3), (None, None, 4)]
assert rows(table("sales")) == ALL
assert ("owner's", "us") in rows(sql("SHOW TBLPROPERTIES sales"))

table("sales").createOrReplaceTempView("sales")
assert "bad row" in refused(lambda: broken.write.saveAsTable("sales", mode="overwrite"))
folder = os.environ["HEADRACE_VOLUMES_ROOT"] + "/own"
frame((1, "a")).write.parquet(folder)
sql(f"CREATE TABLE own USING parquet LOCATION '{folder}'")
for statement in (
    "INSERT INTO sales VALUES ('', 0, 0)",
    "INSERT OVERWRITE own VALUES (0, '')",
    f"CREATE TABLE other USING parquet LOCATION '{folder}2' AS SELECT 1 AS a",
    f"INSERT OVERWRITE DIRECTORY '{folder}' USING parquet SELECT 1",
    "FROM own INSERT INTO shop.sales SELECT shop, 0, day INSERT INTO shop.sales SELECT shop, 1, day",
    "BEGIN INSERT OVERWRITE shop.sales VALUES ('', 0, 0); END",
    "EXECUTE IMMEDIATE 'TRUNCATE TABLE shop.sales'",
):
    assert "half" in refused(lambda: sql(statement)), statement
spark.catalog.dropTempView("sales")
for mode in ("append", "overwrite"):
    assert "location of its own" in refused(lambda: wider.write.saveAsTable("own", mode=mode))
assert "location of its own" in refused(lambda: wider.write.option("path", folder).saveAsTable("other"))
part = table("sales").limit(1).write.option("partitionOverwriteMode", "dynamic")
assert "ignores the option" in refused(lambda: part.insertInto("sales", overwrite=True))
assert "needs Delta" in refused(lambda: spark.read.option("readChangeFeed", True).table("sales"))
spark.conf.set("spark.databricks.delta.schema.autoMerge.enabled", True)
merge = "MERGE INTO sales USING (SELECT *, 1 AS more FROM sales) ON false WHEN NOT MATCHED THEN INSERT *"
assert "cannot add more" in refused(lambda: sql(merge))
assert rows(table("sales")) == ALL and rows(table("own")) == [(1, "a")]

def nested(*fields):
    return spark.range(1).select(F.struct(*(F.lit(each).alias(each) for each in fields)).alias("s"))
nested("a", "b").writeTo("nested").create()
nested("b", "a").writeTo("nested").append()
assert refused(nested("a", "b", "c").writeTo("nested").append)
assert rows(table("nested").select("s.*")) == [("a", "b")] * 2
sql("CREATE TABLE clustered (id INT, size INT DEFAULT 7) USING DELTA CLUSTER BY (id)")
spark.range(1).writeTo("clustered").append()
assert "whole numbers" in refused(sql("SELECT 0.5 AS id").writeTo("clustered").append)
assert rows(table("clustered")) == [(0, 7)]
assert "needs delta-spark" in refused(lambda: sql(f"CREATE TABLE there USING DELTA LOCATION '{folder}'"))
sql("SET name = nested")
sql("INSERT OVERWRITE ${name} SELECT * FROM nested LIMIT 1")
assert table("nested").count() == 1

sql("USE default")
sql("DROP SCHEMA shop CASCADE")
print("left", spark.catalog.tableExists("shop.sales"), rows(spark.read.parquet(folder)))
"""
PATHS = """
%run ./refused
%run ./rows
def delta(found, mode="append", **options):
    return lambda: found.write.format("delta").mode(mode).options(**options).save("/mnt/lake/sales")
def load(**options):
    return spark.read.format("delta").options(**options).load("dbfs:/mnt/lake/sales")

assert "bad row" in refused(delta(broken)) and "PATH_NOT_FOUND" in refused(load)
frame((1, "a")).write.format("delta").partitionBy("day").save("/mnt/lake/sales")
assert "ALREADY_EXISTS" in refused(delta(frame((1, "a")), "error"))
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor().map(lambda shop: delta(frame((2, shop)))(), "bc"))
assert "bad row" in refused(delta(broken)) and "bad row" in refused(delta(broken, "overwrite"))
assert "mergeSchema" in refused(delta(wider))
assert "is int, not string" in refused(delta(frame(("1",), columns="day string")))
assert "not a part of it" in refused(delta(wider, "overwrite", replaceWhere="day = 3"))
assert "needs Delta" in refused(lambda: load(versionAsOf=0))
delta(wider, mergeSchema=True)()
assert rows(load()) == [(1, "a", None), (2, "b", None), (2, "c", None), (3, "w", 2.5)]
delta(frame((2, "B")), "overwrite", partitionOverwriteMode="dynamic")()
delta(load().where("day > 1"), "overwrite")()
assert rows(spark.read.load("dbfs:/mnt/lake/sales")) == [(2, "B", None), (3, "w", 2.5)]
assert [each.name for each in dbutils.fs.ls("/mnt/lake")] == ["sales/"]
dbutils.fs.mkdirs("/mnt/lake/sales/_delta_log")
assert "real Delta table" in refused(load) and "real Delta table" in refused(delta(wider, "overwrite"))

frame((1, "a")).write.csv("/Volumes/out", "overwrite", header=True, sep=";")
frame((2, "b")).write.format("csv").options(path="/Volumes/out", header=True, sep=";").save(mode="append")
assert "ALREADY_EXISTS" in refused(lambda: frame((3, "c")).write.csv("/Volumes/out"))
assert "bad row" in refused(lambda: broken.write.mode("overwrite").csv("/Volumes/out"))
assert rows(spark.read.csv("/Volumes/out", header=True, sep=";")) == [("1", "a"), ("2", "b")]
assert spark.read.format("text").option("path", "/Volumes/out").load().count() == 4
frame((1, "a"), (2, "b")).write.partitionBy("day").parquet("days")
part = frame((2, "B")).write.option("partitionOverwriteMode", "dynamic")
part.parquet("days", mode="overwrite", partitionBy="day")
print("left", rows(spark.read.parquet("days")))
"""
BARE_PATHS = """
%run ./refused
%run ./rows
fs, real, new = dbutils.fs, dbutils.widgets.get("real"), dbutils.widgets.get("new")
for _ in range(2):
    fs.rm(new, True)
    frame((1, "a")).write.mode("append").parquet(f"{new}/out")
    stream = spark.readStream.schema("day int, shop string").parquet(f"{new}/out").writeStream
    stream = stream.option("checkpointLocation", f"{new}/checkpoint").trigger(availableNow=True)
    stream.start(f"{new}/copy").awaitTermination()
assert [each.name for each in fs.ls(new)] == ["checkpoint/", "copy/", "out/"]
sql(f"CREATE TABLE bare (day INT, shop STRING) USING parquet LOCATION '{new}/out'")
assert rows(table("bare")) == rows(spark.read.parquet(f"dbfs:{new}/copy")) == [(1, "a")]
assert rows(sql(f"SELECT *, 'csv.`/a`' FROM parquet.`{new}/out`")) == [(1, "a", "csv.`/a`")]
fs.put(f"{new}/in/a.csv", "1/a")
assert rows(spark.read.csv(f"{new}/in/*.csv", None, "/")) == [("1", "a")]
assert rows(spark.read.format("csv").option("path", f"{new}/in").load()) == [("1/a",)]
assert sc.textFile(f"{new}/in").collect() == sc.textFile(f"dbfs:{new}/in").collect() == ["1/a"]

frame((2, "b")).write.mode("append").parquet(f"{real}/days/2")
assert f"write file:{real}/days." in refused(lambda: fs.rm(f"{real}/days", True))
fs.mkdirs(f"{real}/days")
assert rows(spark.read.parquet(f"{real}/days/2")) == [(2, "b")]
assert "Both DBFS and the worker's disk" in refused(lambda: frame((3, "c")).write.parquet(f"{real}/days/3"))
print("left", rows(spark.read.parquet(f"file:{real}/days/2")))
"""
AS_DELTA = """
%run ./refused
%run ./rows
two, one = frame((1, "a"), (2, "b")), frame((2, "B"))
two.write.partitionBy("day").saveAsTable("days")
two.write.format("delta").mode("overwrite").saveAsTable("days")
spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
assert "not a part of it" in refused(lambda: one.write.saveAsTable("days", mode="overwrite"))
one.select("shop", "day").write.insertInto("days", overwrite=True)
spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
assert rows(table("days")) == [("B", 2), ("a", 1)]
for replace in (
    lambda: two.write.saveAsTable("days", mode="overwrite", overwriteSchema=True),
    lambda: two.drop("day").write.saveAsTable("days", mode="overwrite"),
    two.writeTo("days").createOrReplace,
):
    two.write.partitionBy("day").saveAsTable("days", mode="overwrite")
    replace()
    assert not any(column.isPartition for column in spark.catalog.listColumns("days"))

two.writeTo("days").partitionedBy("day").createOrReplace()
spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
one.select("shop", "day").write.insertInto("days", overwrite=True)
spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
assert rows(table("days")) == [("B", 2), ("a", 1)]
two.write.option("partitionOverwriteMode", "dynamic").partitionBy("day").saveAsTable("once")
sql("INSERT OVERWRITE once VALUES ('B', 2)")
assert rows(table("once")) == [("B", 2)]

two.write.format("delta").save("/mnt/alike")
one.write.mode("append").save("/mnt/alike")
assert rows(spark.read.load("/mnt/alike")) == [(1, "a"), (2, "B"), (2, "b")]

one.write.parquet("/Volumes/put")
for name, place in (("located", "LOCATION '/Volumes/put'"), ("opted", 'OPTIONS (path "dbfs:/Volumes/put")')):
    sql(f"CREATE TABLE {name} (day INT, shop STRING) USING parquet {place}")
    assert rows(table(name)) == [(2, "B")], name

pair, swapped = "STRUCT<a: INT, b: INT>", "named_struct('B', 2, 'a', 1)"
sql(f"CREATE TABLE nested (id INT, s STRUCT<p: {pair}>, l ARRAY<{pair}>, m MAP<STRING, {pair}>)")
source = f"SELECT 1 id, named_struct('p', {swapped}) s, array({swapped}, NULL) l, map('k', {swapped}) m"
sql(f"WITH news AS ({source}) MERGE INTO nested USING news ON false WHEN NOT MATCHED THEN INSERT *")
assert rows(table("nested")) == [(1, ((1, 2),), [(1, 2), None], {"k": (1, 2)})]
assert "given one with b, c" in refused(lambda: sql("UPDATE nested SET l = array(struct(1 AS b, 2 AS c))"))
sql("UPDATE nested SET s = named_struct('p', NULL), l = array(), m = NULL")
assert rows(table("nested")) == [(1, (None,), [], None)]
sql("UPDATE nested SET s = named_struct('p', named_struct('b', 4, 'a', :a)) WHERE id = :n", {"a": 3, "n": 1})
print("left", rows(table("nested").select("s.p.*")))
"""
WIDGETS = source_notebook(
    """%sql
    SET both = theirs;
    SELECT '${shop}' AS a, "$shop" AS b, '{{shop}}' AS c, '$other' AS d, '${both}' AS e -- not ${shop}
    """,
    'print("read", tuple(_sqldf.first()))',
)


def test_tables_last_between_tasks_and_runs_and_take_parallel_appends(engine):
    medallion = flow(
        on_spark("north", "bronze", shop="north"),
        on_spark("south", "bronze", shop="south"),
        on_spark("silver", "silver", "north south"),
        on_spark("gold", "gold", "silver", least="0"),
        files={"bronze.py": BRONZE, "silver.py": SILVER, "gold.py": GOLD},
    )
    printed = log(row(succeeded(medallion), "gold"))
    assert "shop   total\n-----  -----\nNORTH  30\nSOUTH  30\n" in printed
    assert "TABLE_OR_VIEW_NOT_FOUND" not in printed
    assert "totals [('NORTH', 60), ('SOUTH', 60)]" in log(row(succeeded(medallion), "gold"))


def test_a_failed_overwrite_keeps_the_table_and_a_session_sees_what_another_changes(engine):
    files = {"changes.py": CHANGES, "refused.py": REFUSED, "other.py": OTHER}
    run = succeeded(flow(on_spark("changes", "changes"), files=files, owner=person("confined", creates=True)))
    assert "id\n--\n0\n" in log(row(run, "changes"))


def test_three_part_names_merge_and_streams_work_and_the_rest_of_delta_is_refused_by_name(engine):
    run = succeeded(flow(on_spark("unity", "unity"), files={"unity.py": UNITY, "refused.py": REFUSED}))
    assert "left []" in log(row(run, "unity"))


def test_write_to_and_merge_schema_work_and_writes_that_could_be_half_done_are_refused(engine):
    files = {"tables.py": WRITE_TO, "refused.py": REFUSED, "rows.py": ROWS}
    run = succeeded(flow(on_spark("tables", "tables"), files=files))
    assert "left False [(1, 'a')]" in log(row(run, "tables"))


def test_delta_and_files_at_a_path_are_written_whole_or_not_at_all(engine):
    files = {"paths.py": PATHS, "refused.py": REFUSED, "rows.py": ROWS}
    run = succeeded(flow(on_spark("paths", "paths"), files=files, owner=person("confined", creates=True)))
    assert "left [('B', 2), ('a', 1)]" in log(row(run, "paths"))


def test_spark_and_dbutils_never_mean_two_places_by_one_path_in_silence(engine, tmp_path):
    files = {"bare.py": BARE_PATHS, "refused.py": REFUSED, "rows.py": ROWS}
    bare = on_spark("bare", "bare", real=str(tmp_path), new="/mnt/not-on-the-disk")
    assert "left [(2, 'b')]" in log(row(succeeded(flow(bare, files=files)), "bare"))


def test_partitions_locations_and_struct_fields_mean_what_they_do_in_delta(engine):
    files = {"alike.py": AS_DELTA, "refused.py": REFUSED, "rows.py": ROWS}
    run = succeeded(flow(on_spark("alike", "alike"), files=files))
    assert "left [(3, 4)]" in log(row(run, "alike"))


def test_a_sql_cell_binds_a_widget_that_is_a_whole_string(engine):
    run = succeeded(flow(on_spark("cell", "cell", shop="it's", both="ours"), files={"cell.py": WIDGETS}))
    assert f"""read {("it's", "it's", "it's", "$other", "theirs")}""" in log(row(run, "cell"))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE TABLE sales_${shop} (a INT)", "${shop} is not pasted into SQL"),
        ("SELECT 'at $shop'", "$shop is not pasted into SQL"),
        ("SELECT '{{job.run_id}}'", "{{job.run_id}}"),
    ],
)
def test_a_sql_cell_refuses_what_databricks_would_paste_in(engine, statement, message):
    files = {"cell.py": source_notebook(f"%sql\n{statement}")}
    run = flows.start(flow(on_spark("cell", "cell", shop="north"), files=files))
    wait_for(lambda: run.refresh_from_db() or run.state.ended, "Spark to end", 600)
    assert run.state == "FAILED"
    assert message in log(row(run, "cell"))
