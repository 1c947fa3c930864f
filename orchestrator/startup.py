"""Getting Django and the database ready.

Django is imported inside the functions, so that commands which need no database start quickly.
"""

import fcntl
import os
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jobs.spec.problems import Refused
from orchestrator.home import home

_OUR_APPS = ("jobs", "runs", "orchestrator")
_MIGRATION_LOCK = 0x48656164


def setup_django() -> None:
    import django
    from django.apps import apps

    if not apps.ready:
        os.environ["DJANGO_SETTINGS_MODULE"] = "orchestrator.settings"
        django.setup()


def ensure_migrated() -> None:
    """Migrates if anything is left to migrate."""
    from django.core.management import call_command

    if unapplied := unapplied_migrations():
        with one_migration_at_a_time():
            if applied_migrations():
                call_command("migrate", verbosity=0, skip_checks=True)
            else:
                _create_tables(unapplied)


def _create_tables(migrations: set[tuple[str, str]]) -> None:
    """Makes a new database straight from the models, since replaying the migrations takes seconds."""
    from django.apps import apps
    from django.core.management.sql import emit_post_migrate_signal
    from django.db import connection
    from django.db.migrations.recorder import MigrationRecorder

    from runs.engine import ids

    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        if connection.vendor == "postgresql":
            editor.execute(f"CREATE SEQUENCE {ids.SEQUENCE}")
        rows = (recorder.Migration(app=app, name=name) for app, name in sorted(migrations))
        recorder.migration_qs.bulk_create(rows)
        emit_post_migrate_signal(0, False, connection.alias)  # adds content types and permissions


def unapplied_migrations() -> set[tuple[str, str]]:
    """Compares file names only, since Django's own check imports every migration and slows each start."""
    from django.apps import apps

    known = {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }
    applied = applied_migrations()
    if unknown := sorted(name for name in applied - known if name[0] in _OUR_APPS):
        raise Refused(
            f"This database was made by a newer release of Headrace (it has {'.'.join(unknown[-1])}). "
            "Upgrade Headrace, or restore a backup that this release made."
        )
    return known - applied


def applied_migrations() -> set[tuple[str, str]]:
    from django.db import DatabaseError, connection

    try:
        with connection.cursor() as cursor:
            if "django_migrations" not in connection.introspection.table_names(cursor):
                return set()
            cursor.execute("SELECT app, name FROM django_migrations")
            return set(cursor.fetchall())
    except DatabaseError as error:
        raise Refused(f"The database cannot be opened. Check HEADRACE_DATABASE_URL. {error}") from None


@contextmanager
def one_migration_at_a_time() -> Iterator[None]:
    from django.db import connection

    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
    else:
        with (home() / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
