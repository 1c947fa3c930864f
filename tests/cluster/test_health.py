"""Real faults reach the banner, the metric and `headrace health`."""

import re
import signal
from contextlib import ExitStack

import httpx
import psycopg
import pytest

from tests.support.installations import Installation
from tests.support.proxy import Proxy
from tests.support.servers import Postgres
from tests.support.waiting import wait_for


def signed_in(cluster):
    path = re.search(r"/sign-in/\S+", cluster.command("login-link").stdout)[0]
    browser = httpx.Client(base_url=cluster.http.base_url, timeout=60, trust_env=False)
    browser.get(path)
    return browser


@pytest.mark.slow
def test_each_fault_is_named_while_it_lasts(tmp_path, redis_server, ledger):
    def shows(kind, count=1):
        line = f'headrace_problems{{kind="{kind}"}} {count}.0'
        wait_for(lambda: line in cluster.http.get("/metrics").text, line, pause=0.1)

    def banner(words):
        wait_for(lambda: words in browser.get("/health/banner/").text, words, pause=0.1)

    postgres = Postgres()
    postgres.command += ["-N", "60"]
    with (
        postgres,
        Proxy(postgres.url) as proxy,
        Installation.cluster(
            tmp_path / "cluster", postgres.url, redis_server.url, lease_seconds=4
        ) as cluster,
    ):
        cluster.start("web")
        scheduler = cluster.start("scheduler")
        cluster.env["HEADRACE_DATABASE_URL"] = proxy.url
        worker = cluster.start("worker", "--slots", 1)
        cluster.env |= {
            "HEADRACE_DATABASE_URL": postgres.url,
            "HEADRACE_HOME": scheduler.env["HEADRACE_HOME"],
        }
        cluster.ready()
        browser = signed_in(cluster)
        shows("no_scheduler", 0)

        redis_server.stop()
        proxy.cut()
        shows("worker_silent")
        shows("worker_lost")
        proxy.restore()
        shows("worker_lost", 0)

        cluster.run_now(cluster.create(ledger.task("held", held=True)))
        ledger.pid("held")
        worker.signal(signal.SIGTERM)
        shows("draining")
        shows("broker_down")
        banner("waits for 1 running task")
        wait_for(lambda: "The broker is down" in cluster.command("health").stdout, "the health file")
        assert cluster.command("health", "--strict", check=False).returncode == 1
        ledger.open_gate()

        with ExitStack() as held:
            first = held.enter_context(psycopg.connect(postgres.url, autocommit=True))
            while first.execute("SELECT count(datid) FROM pg_stat_activity").fetchone()[0] < 56:
                held.enter_context(psycopg.connect(postgres.url))
            shows("connections")
        shows("connections", 0)

        postgres.stop()
        banner("The database cannot be used")
        for page in (browser.get("/flows/"), browser.get("/runs/", headers={"HX-Request": "true"})):
            assert page.status_code == 503 and "The database cannot be used" in page.text
        assert cluster.http.get("/metrics").status_code == 503
        postgres.start()
        wait_for(lambda: browser.get("/flows/").status_code == 200, "the pages")
