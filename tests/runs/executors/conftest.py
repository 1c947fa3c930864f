import shutil

import pytest

from tests.runs.launching import launcher, own_launcher, start  # noqa: F401


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty database for SQL tasks. A test may also ask for `duckdb` or `mariadb`."""
    if server := {"postgresql": "postgres_url", "mariadb": "mariadb_url"}.get(request.param):
        return request.getfixturevalue(server)
    return f"{request.param}:///{tmp_path}/shop.db"


@pytest.fixture
def run(start, url):  # noqa: F811
    """Starts a SQL task on that database."""

    def run(sql, job_parameters=None, **parameters):
        task = {"sql_task": {"connection": "db", "sql": sql, "parameters": parameters}}
        return start(task, connections={"db": url}, parameters=job_parameters)

    return run


@pytest.fixture
def empty_volumes(settings):
    """The tests of one process share the volumes, and so Spark's tables."""
    for folder in settings.VOLUMES_ROOT.glob("*/"):
        shutil.rmtree(folder)
