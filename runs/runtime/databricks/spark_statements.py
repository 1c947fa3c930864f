"""Runs a statement of Spark SQL on the tables that tasks share."""

import re
from collections.abc import Callable
from typing import Any

from . import spark_locations, spark_merge, spark_not_null
from .spark_choices import AUTO_MERGE, refuse_checks
from .spark_commits import ANY_TABLE
from .spark_names import BEFORE_TABLE
from .spark_staging import OWN_LOCATION, StagedTable
from .spark_text import FLAGS, NAME, PART, blanked, outermost, parts, quoted, without_comments
from .spark_warehouse import Warehouse

Run = Callable[[str], Any]

_TARGET = re.compile(
    r"(?P<verb>\bINSERT\s+(?:INTO|OVERWRITE)(?:\s+TABLE)?|\bMERGE\s+(?:WITH\s+SCHEMA\s+EVOLUTION\s+)?INTO"
    r"|^\s*(?:UPDATE|DELETE\s+FROM)"
    r"|^\s*(?:CREATE|REPLACE|DROP|ALTER|TRUNCATE)\s+(?:OR\s+REPLACE\s+)?(?:EXTERNAL\s+)?(?:TABLE|VIEW)"
    rf"(?:\s+IF(?:\s+NOT)?\s+EXISTS)?)\s+(?P<name>{NAME})?",
    FLAGS,
)
_SCRIPT = re.compile(r"\s*(BEGIN|EXECUTE)\b", FLAGS)
#: In a script's code or in its strings. What `EXECUTE IMMEDIATE` takes from a variable cannot be seen.
_MAY_WRITE = re.compile(
    r"\bINSERT\s+(INTO|OVERWRITE)\b|\b(CREATE|REPLACE|TRUNCATE|DROP)\s+(EXTERNAL\s+)?(TABLE|SCHEMA|DATABASE)\b"
    r"""|\bEXECUTE\s+IMMEDIATE\s+[^\s'"]""",
    FLAGS,
)
_TO_FILES = re.compile(
    r"\bINSERT\s+(OVERWRITE\s+(LOCAL\s+)?DIRECTORY\s+('|\"|USING\b)|(INTO|OVERWRITE)\s+(TABLE\s+)?\w+\.`[^`]*/)",
    FLAGS,
)
_DROP_SCHEMA = re.compile(
    rf"\s*DROP\s+(?:SCHEMA|DATABASE)\s+(?:IF\s+EXISTS\s+)?(?P<name>{PART})(?P<cascade>\s+CASCADE\b)?", FLAGS
)
_CHANGE = re.compile(r"\s*(CREATE|DROP|ALTER|COMMENT)\b", FLAGS)
_RENAME = re.compile(rf"\s*ALTER\s+TABLE\s+(?P<old>{NAME})\s+RENAME\s+TO\s+(?P<new>{NAME})[\s;]*", FLAGS)
_USE_CATALOG = re.compile(rf"\s*(?:USE|SET)\s+CATALOG\s+(?P<name>{PART}|'\s*')[\s;]*", FLAGS)
_NEEDLESS = re.compile(r"\s*(CREATE\s+(?:CATALOG|VOLUME)|OPTIMIZE|VACUUM)\b", FLAGS)
_NEEDS_DATABRICKS = re.compile(
    r"\s*(DESC(?:RIBE)?\s+(?:HISTORY|DETAIL)(?=\s+[\w`])|RESTORE|COPY\s+INTO|GRANT|REVOKE|DROP\s+CATALOG)\b",
    FLAGS,
)
_IDENTIFIER = re.compile(rf"\b(?:{BEFORE_TABLE}|USE|CATALOG|SCHEMA|DATABASE)\s+(IDENTIFIER\s*)\(", FLAGS)
_DELTA = re.compile(r"\bUSING\s+DELTA\b(?!\s*\.)", FLAGS)
_LOCATION = re.compile(r"""\bLOCATION\s*['"]""", FLAGS)
_HAS_QUERY = re.compile(r"\b(AS|SELECT)\b", FLAGS)
_PROPERTIES = re.compile(r"(?<!UNSET )\bTBLPROPERTIES\s*\([^)]*", FLAGS)
_LIKE = re.compile(rf"\s+LIKE\s+(?P<name>{NAME})", FLAGS)
_PATH_OPTION = re.compile(r"\bOPTIONS\s*\([^)]*\bpath\b", FLAGS)


def execute(warehouse: Warehouse, session: Any, sql: str, call: Run) -> Any:
    def run(text: str) -> Any:
        with warehouse.catalog.reading(session, text):
            return call(text)

    if "${" in sql:  # a table's name may be among Spark's variables
        sql = _substituted(session, sql)
    is_script = _SCRIPT.match(blanked(sql))
    if not is_script:
        sql = _spelled_out(sql, run)
    if use := _USE_CATALOG.fullmatch(blanked(sql)):
        warehouse.names.use_catalog(session, sql[slice(*use.span("name"))].replace("'", "`"))
        return _nothing(session)
    if missing := _NEEDS_DATABRICKS.match(blanked(sql)):
        raise NotImplementedError(
            f"{missing[1]} needs Databricks. Here tables are Parquet, and there is no Unity Catalog."
        )
    if _NEEDLESS.match(blanked(sql)):
        return _nothing(session)
    sql = spark_locations.in_sql(warehouse.names.statement(session, sql))
    code = blanked(sql)
    if properties := _PROPERTIES.search(code):
        refuse_checks(without_comments(sql[properties.start() : properties.end()]))
    targets = list(_TARGET.finditer(code))
    if _MAY_WRITE.search(without_comments(sql)) if is_script else len(targets) > 1:
        raise NotImplementedError(
            "Without Delta, a write in a SQL script, or beside another in one statement, could be left half "
            "done. Give each write to spark.sql by itself."
        )
    if _TO_FILES.search(code):
        raise NotImplementedError("SQL could leave the files at a path half written. Use df.write.save.")
    if is_script:
        return warehouse.write_any(lambda: run(sql))
    if drop := _DROP_SCHEMA.match(code):
        return _drop_schema(
            warehouse, session, parts(drop["name"])[0], bool(drop["cascade"]), lambda: run(sql)
        )
    if rename := _RENAME.fullmatch(code):
        return _rename(warehouse, session, rename["old"], rename["new"], lambda: run(sql))
    if targets:
        return _write(warehouse, session, sql, targets[0], run)
    if _CHANGE.match(code):
        with warehouse.catalog.commits.writing(), warehouse.catalog.changing(None):
            return run(sql)
    return run(sql)


def _write(warehouse: Warehouse, session: Any, sql: str, target: re.Match[str], run: Run) -> Any:
    verb = " ".join(target["verb"].upper().split())
    before, after = sql[: target.start("name")], sql[target.end() :]
    is_managed = not (_LOCATION.search(blanked(sql)) or _PATH_OPTION.search(sql))
    creates = re.match(r"(CREATE|REPLACE|CREATE OR REPLACE) TABLE", verb) and is_managed
    if (
        not is_managed
        and verb.startswith("CREATE")
        and "TABLE" in verb
        and _HAS_QUERY.search(outermost(after))
    ):
        raise NotImplementedError(OWN_LOCATION)
    if creates and (delta := _DELTA.search(blanked(after))):
        after = f"{after[: delta.start()]}USING PARQUET{after[delta.end() :]}"
        sql = f"{before}{target['name']}{after}"

    def stage(table: StagedTable) -> Any:
        if creates and table.can_be_replaced and ("REPLACE" in verb or not table.exists):
            return table.replace(lambda staged: _create(warehouse, session, staged, after, run))
        if verb.startswith(("INSERT", "TRUNCATE")):
            # Spark's own TRUNCATE leaves the partitions that its catalog does not list.
            empties = verb.startswith("TRUNCATE") and not blanked(after).strip("; \n")
            return table.change(lambda staged: run(f"{before}{staged}{after}"), keeps_rows=not empties)
        if table.folder and verb.startswith(("MERGE", "UPDATE", "DELETE")):
            fields = session.table(target["name"])._jdf.schema().fields()
            rows = spark_merge.new_rows(
                sql,
                {field.name(): field.dataType() for field in fields},
                lambda query: run(query)._jdf.schema().head().dataType(),
            )
            if session.conf.get(AUTO_MERGE, "false").lower() == "true" and (
                source := spark_merge.copied(sql)
            ):
                _require_no_new_columns(run(source).columns, [field.name() for field in fields])
            return table.change(lambda staged: run(f"INSERT INTO {staged} {rows}"), keeps_rows=False)
        if table.folder and verb.startswith("DROP TABLE"):
            table.drop()
            return _nothing(session)
        return NotImplemented

    name = warehouse.qualified(session, target["name"] or "") if creates else target["name"] or ""
    write = warehouse.write_rows if creates or verb.startswith(("INSERT", "TRUNCATE")) else warehouse.write
    return write(session, name, stage, lambda: run(sql))


def _create(warehouse: Warehouse, session: Any, name: str, definition: str, run: Run) -> Any:
    result = run(f"CREATE TABLE {name}{definition}")
    if (like := _LIKE.match(blanked(definition))) and (place := warehouse.locate(session, like["name"])):
        not_null = warehouse.catalog.not_null(".".join(place))
    else:
        not_null = spark_not_null.declared(result)
    spark_not_null.keep(session, name, not_null)
    return result


def _drop_schema(
    warehouse: Warehouse, session: Any, schema: str, cascades: bool, run: Callable[[], Any]
) -> Any:
    """Each table goes in a commit, as Spark would delete the files of tables that are still listed."""
    catalog = warehouse.catalog
    with catalog.commits.writing(ANY_TABLE):
        for name in catalog.tables_in(schema) if cascades and schema != "default" else ():
            if (table := StagedTable(catalog, session, schema, name)).folder:
                table.drop()
        with catalog.changing(None):
            return run()


def _rename(warehouse: Warehouse, session: Any, old: str, new: str, run: Callable[[], Any]) -> Any:
    source = warehouse.locate(session, old)
    target = source and warehouse.locate(session, new if "." in new else quoted(source[0], *parts(new)))
    if source and target:
        with warehouse.catalog.commits.writing(source[1], target[1]):
            table, renamed = (StagedTable(warehouse.catalog, session, *each) for each in (source, target))
            if table.folder and not renamed.exists and source[0] == target[0]:
                table.rename(renamed)
                return _nothing(session)
    return warehouse.write_any(run)


def _require_no_new_columns(given: list[str], known: list[str]) -> None:
    if new := sorted({name.lower() for name in given} - {name.lower() for name in known}):
        raise NotImplementedError(
            f"Without Delta, MERGE cannot add {', '.join(new)} to the table. Use ALTER TABLE first."
        )


def _substituted(session: Any, sql: str) -> str:
    spark_sql = session._jvm.org.apache.spark.sql
    # It reads the variables of the thread's session.
    spark_sql.SparkSession.setActiveSession(session._jsparkSession)
    return spark_sql.internal.VariableSubstitution().substitute(sql)


def _spelled_out(sql: str, run: Run) -> str:
    """With the names that `IDENTIFIER(...)` stands for."""
    for match in reversed(list(_IDENTIFIER.finditer(blanked(sql)))):
        start = match.end(1)
        end = start + outermost(sql[start:]).find(")") + 1
        if end > start and "?" not in blanked(sql):
            name = run(f"SELECT {sql[start:end]}").first()[0]
            if isinstance(name, str) and re.fullmatch(NAME, name):
                sql = f"{sql[: match.start(1)]}{quoted(*parts(name))}{sql[end:]}"
    return sql


def _nothing(session: Any) -> Any:
    return session.range(0).select()
