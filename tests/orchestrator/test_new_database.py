import json
import subprocess
import sys

import pytest

from tests.support.installations import Installation

#: Prints all that a query or a later migration can depend on. Generated names differ after a rename.
DESCRIBE = """
import json, sys
from orchestrator.startup import ensure_migrated, setup_django
setup_django()
from django.core.management import call_command
from django.db import connection
from runs.infra.sql import query

ensure_migrated() if sys.argv[1] == "new" else call_command("migrate", verbosity=0)
look, cursor = connection.introspection, connection.cursor()
if connection.vendor == "sqlite":
    partial = "SELECT sql FROM sqlite_master WHERE instr(sql, ' WHERE ')"
    sequences = "SELECT name FROM sqlite_master WHERE instr(sql, 'AUTOINCREMENT')"
else:
    partial = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND indexdef ~ ' WHERE '"
    sequences = "SELECT sequencename FROM pg_sequences WHERE sequencename !~ '_id_seq$'"
found = {"partial indexes": sorted(query(partial)), "sequences": sorted(query(sequences))}
found["migrations"] = sorted(query("SELECT app, name FROM django_migrations"))
found["permissions"] = sorted(query("SELECT codename FROM auth_permission"))
found["rows"] = {table: query(f"SELECT COUNT(*) FROM {table}") for table in look.table_names()}
for table in look.table_names():
    if not table.startswith(("jobs_", "runs_", "orchestrator_")):
        continue
    columns, constraints = look.get_table_description(cursor, table), look.get_constraints(cursor, table)
    for constraint in constraints.values():
        if constraint["primary_key"]:  # SQLite's are listed in the order of the table's columns
            constraint["columns"].sort()
    found[table] = {
        "columns": sorted([c.name, c.type_code, c.display_size, c.null_ok, c.default] for c in columns),
        "constraints": sorted(map(repr, constraints.values())),
    }
print(json.dumps(found))
"""


@pytest.mark.parametrize("vendor", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def test_a_new_database_is_the_same_as_a_migrated_one(vendor, tmp_path, request):
    def made(how):
        url = request.getfixturevalue("postgres").new_database() if vendor == "postgresql" else ""
        env = Installation(tmp_path / how, database_url=url, secret_key="k" * 50).env
        return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE, how], env=env))

    new = made("new")
    assert new["runs_run"]["constraints"] and new["partial indexes"] and new["permissions"]
    assert new == made("migrated")
