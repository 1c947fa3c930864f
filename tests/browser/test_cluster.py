"""A run's page as a team has it: PostgreSQL, Redis, separate processes, and nginx in front."""

import pytest
from playwright.sync_api import expect

from tests.support.flows import task
from tests.support.installations import Installation
from tests.support.nginx import Nginx

pytestmark = pytest.mark.slow


def test_a_run_is_followed_through_nginx_and_says_when_its_queue_has_no_worker(
    browser, tmp_path, postgres_url, redis_server
):
    gate, nginx = tmp_path / "open", Nginx()
    talk = "import os, time\nprint('begun', flush=True)\n"
    talk += f"while not os.path.exists({str(gate)!r}): time.sleep(0.01)"
    with Installation.cluster(
        tmp_path / "cluster", postgres_url, redis_server.url, public_url=nginx.url
    ) as cluster:
        web = cluster.start("web")
        cluster.start("scheduler")
        cluster.start("worker", "--slots", 1)
        link = cluster.command("login-link").stdout.strip()
        cluster.ready()
        with (
            nginx.serve(web.url),
            browser.new_context(base_url=nginx.url, ignore_https_errors=True) as context,
        ):
            page, errors = context.new_page(), []
            page.on("pageerror", errors.append)
            panel = page.locator("#panel")
            page.goto(link)
            tasks = task("talk", python=talk), task("train", "talk", python="1 / 0", queue_name="gpu")
            run = cluster.run_now(cluster.create(*tasks))
            page.goto(f"/runs/{run}/?task=talk&tab=log")
            expect(page.locator("body[data-live]")).to_be_attached()
            assert page.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"
            page.evaluate("window.notReloaded = true")
            expect(panel).to_contain_text("begun")
            gate.touch()
            expect(page.locator("#node-talk")).to_contain_text("Succeeded")

            page.locator("#node-train").click()
            expect(panel).to_contain_text("No worker serves the queue 'gpu'")
            expect(panel).to_contain_text("headrace worker --queue gpu")
            expect(page.locator("#node-train")).to_contain_text("Queued")
            cluster.start("worker", "--queue", "gpu", "--slots", 1)
            expect(page.locator("#run-state")).to_contain_text("Failed")
            expect(panel).not_to_contain_text("No worker serves")
            assert page.evaluate("window.notReloaded")

            # A form's post must pass the check of its origin behind the proxy.
            page.get_by_role("link", name="Repair", exact=True).first.click()
            page.get_by_role("button", name="Repair run").click()
            expect(page.locator("#run-stages")).to_contain_text("Repair 1")
            assert errors == []
