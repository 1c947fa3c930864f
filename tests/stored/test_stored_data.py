import re
import subprocess
import sys
from collections import Counter

import httpx
import pytest
from django.apps import apps

from orchestrator.maintenance.archive import BackupReader
from tests.stored import FOLDER, SECRET, SECRET_KEY, newer, under_way
from tests.support.inboxes import MailInbox
from tests.support.installations import Installation
from tests.support.waiting import wait_for

#: Tables that a later migration has renamed.
RENAMED = {"runs_wakeup": "runs_timer", "runs_streamlook": "runs_streampoll"}


def rows_by_table(backup):
    with backup.open("rb") as file:
        return Counter(
            {
                RENAMED.get(heading.table, heading.table): sum(1 for _ in rows)
                for heading, rows in BackupReader(file).tables()
            }
        )


def backups(kind):
    """Each release's on both databases, and the one that the next release would store."""
    stored = sorted(FOLDER.glob(f"*.{kind}"))
    cases = [(path.name, "sqlite") for path in stored]
    cases += [pytest.param(path.name, "postgresql", marks=pytest.mark.slow) for path in stored]
    upcoming = pytest.param(f"next.{kind}", "sqlite", marks=pytest.mark.slow)
    return pytest.mark.parametrize(("dump", "database_url"), [*cases, upcoming], indirect=True)


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("next")
    subprocess.run([sys.executable, "-m", "tests.stored", folder], cwd=FOLDER.parents[1], check=True)
    return folder


@pytest.fixture
def dump(request):
    if request.param.startswith("next."):
        return next(request.getfixturevalue("next_release").glob(request.param.replace("next", "*")))
    return FOLDER / request.param


@pytest.fixture
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else ""


@pytest.mark.slow
def test_the_next_release_would_store_rows_of_every_table(next_release):
    ours = [apps.get_app_config(label) for label in ("jobs", "runs", "orchestrator")]
    tables = {model._meta.db_table for app in ours for model in app.get_models(include_auto_created=True)}
    # No backup holds the time of the last one.
    assert tables - set(+rows_by_table(next(next_release.glob("*.dump")))) == {"orchestrator_backup"}


@backups("killed")
def test_work_that_a_killed_release_left_is_done_once(dump, database_url, tmp_path):
    settings = {"secret_key": SECRET_KEY, "database_url": database_url}
    with MailInbox() as mail, Installation(tmp_path, email_url=mail.url, **settings) as site:
        site.command("restore", dump)
        (under_way.volumes(site) / "inbox").mkdir(parents=True)
        for name in ("go", "inbox/old", "inbox/held", "inbox/new"):
            (under_way.volumes(site) / name).touch()
        site.up()

        wait_for(lambda: {"tick", "files new"} <= set(under_way.noted(site)), "the schedule and the trigger")
        jobs = {job["settings"]["name"]: job["job_id"] for job in site.get("list")["jobs"]}
        site.post("delete", job_id=jobs.pop("ticks"))
        runs = [run for job_id in jobs.values() for run in site.get("runs/list", job_id=job_id)["runs"]]
        assert [site.ended(run["run_id"]) for run in runs] == ["SUCCESS"] * 15
        assert [line for line in under_way.noted(site) if line != "tick"] == sorted(under_way.LEFT)
        [message] = wait_for(lambda: mail.messages, "the notification")
        assert re.fullmatch(r"mails: run \d+ succeeded", message["Subject"])


@backups("dump")
def test_what_a_release_stored_opens_whole_and_goes_on(dump, database_url, tmp_path):
    is_first = dump == FOLDER / "0.1.0.dump"
    with Installation(tmp_path, secret_key=SECRET_KEY, database_url=database_url) as site:
        site.command("restore", dump)
        site.command("backup", again := tmp_path / "again.backup")
        # With PostgreSQL, the store's files become rows.
        assert set(rows_by_table(dump) - rows_by_table(again)) <= {"runs_idcounter", "the store"}

        up = site.up()
        jobs = {job["settings"]["name"]: job["job_id"] for job in site.get("list")["jobs"]}
        later = set() if is_first else {"keeper", "models", "streamer"}
        assert set(jobs) == {"pipeline", "child", "watcher", "follower"} | later
        assert site.get("get", job_id=jobs["child"])["headrace"]["publication"] == 1
        [lost, *earlier] = site.get("runs/list", job_id=jobs["pipeline"])["runs"]
        results = [run["state"]["result_state"] for run in earlier]
        assert results == ["CANCELED", "FAILED", "FAILED", "SUCCESS", "SUCCESS"]

        # Its iteration was running on a worker that is gone.
        assert site.ended(lost["run_id"]) == "FAILED"

        link = re.search(r"http\S+/sign-in/\S+", up.output.read_text())[0]
        with httpx.Client(base_url=up.url, follow_redirects=True, trust_env=False) as browser:
            browser.get(link)
            tabs = ("", "runs/", "schedule/", "versions/", "yaml/", "files/", "permissions/")
            pages = [f"/flows/{job_id}/{tab}" for job_id in jobs.values() for tab in tabs]
            pages += [f"/runs/{run['run_id']}/" for run in site.get("runs/list")["runs"]]
            pages += [f"/runs/{run['run_id']}/?task=each" for run in earlier]
            pages += ["/map/", "/tables/", "/secrets/", "/connections/", "/destinations/", "/tokens/"]
            pages += ["/people/", "/people/1/"]
            assert 'action">published' in browser.get("/admin/jobs/auditentry/?user__id__exact=1").text
            assert {page: browser.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)
            assert "Données" in browser.get(f"/flows/{jobs['pipeline']}/yaml/").text

        # The repair needs the run's code and sealed values, and releases the check that still waits for it.
        [follower] = site.get("runs/list", job_id=jobs["follower"], active_only=True)["runs"]
        site.command("repair", lost["run_id"])
        assert f"[REDACTED] {len(SECRET)}" in site.command("logs", lost["run_id"]).stdout
        assert site.ended(follower["run_id"]) == "SUCCESS"

        if not is_first:
            [waiting] = site.get("runs/list", job_id=jobs["keeper"])["runs"]
            (under_way.volumes(site) / "go").touch()
            site.command("approve", waiting["run_id"], "agree")
            assert site.ended(waiting["run_id"]) == "SUCCESS"
            assert newer.KEPT in site.command("logs", waiting["run_id"], "read").stdout
