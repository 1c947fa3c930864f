"""What Headrace connects to: a password goes whole to the host that the URL names, once that is verified."""

import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager

import psycopg
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink
from aiosmtpd.smtp import AuthResult

from jobs.models import Connection
from jobs.secrets.vault import encrypt
from jobs.spec.problems import Refused
from jobs.spec.tables import TableSpec
from orchestrator.access.connection_test import why_unusable
from runs import models
from runs.notifications import channels
from runs.notifications.messages import Message
from runs.triggers import registry
from runs.triggers.readings import check_table
from tests.support.flows import ended, flow, log, row, start, states, task
from tests.support.inboxes import WebInbox
from tests.support.installations import Installation
from tests.support.people import connection, secret
from tests.support.servers import MariaDb, Postgres, Redis, free_port
from tests.support.tls import Certificate

PASSWORD = "Tr0/u?b@dor#Hor;se[9x"
UNCLEAR = "Tr0ub@dor/Horse9x"
MESSAGE = Message("test", "A test", [], "/")
UNVERIFIED = "certificate verify failed"


def in_a_new_process(folder, code, trusting=None, **settings):
    """What the code prints, or its error, under these settings."""
    env = Installation(folder, **settings).env | ({"SSL_CERT_FILE": str(trusting.file)} if trusting else {})
    setup = "from orchestrator.startup import setup_django; setup_django()"
    done = subprocess.run([sys.executable, "-c", f"{setup}\n{code}"], env=env, capture_output=True, text=True)
    assert not any(part in done.stderr for part in ("Tr0", "dor#", "dor/", "se[9x", "Horse9x"))
    return done.stderr.strip() if done.returncode else "connected"


@pytest.fixture(scope="module")
def database():
    server = Postgres()
    server.certificate = Certificate(server.folder)
    server.command += ["-l", f"--ssl_cert_file={server.certificate.file}"]
    server.command += [f"--ssl_key_file={server.certificate.key}"]
    with open(f"{server.folder}/data/pg_hba.conf", "w") as rules:
        rules.write("host all headrace all trust\nhost all u all scram-sha-256\n")
    with server:
        with psycopg.connect(server.url, autocommit=True) as superuser:
            superuser.execute(f"CREATE USER u PASSWORD '{PASSWORD}'")
        server.at = lambda host, query="": f"postgresql://u:{PASSWORD}@{host}:{server.port}/postgres{query}"
        yield server


def test_a_connection_with_a_special_password_serves_test_tasks_and_tables(database, engine, admin):
    assert why_unusable(connection("db", database.at("127.0.0.1"))) is None
    code = (
        "import sqlalchemy; print(u := dbutils.connections.url('db')); sqlalchemy.create_engine(u).connect()"
    )
    sql = task("sql", sql_task={"connection": "db", "sql": "SELECT 1"})
    run = ended(start(flow(sql, task("python", python=code))))
    assert set(states(run).values()) == {"SUCCEEDED"}
    assert "u:[REDACTED]@127.0.0.1" in log(row(run, "python"))
    registry.register(admin, [TableSpec(name="t", connection="db", query="SELECT 7")], [])
    assert check_table(models.Table.objects.get(), admin).version == "7"


def test_a_url_whose_password_has_no_clear_end_is_neither_saved_nor_used(engine):
    url = f"postgresql://u:{UNCLEAR}@127.0.0.1/db"
    with pytest.raises(Refused, match="as %40"):
        connection("db", url)
    with pytest.raises(Refused, match="as %40"):
        channels.kind_of(url.replace("postgresql", "json"))
    stored = Connection.objects.create(name="db", encrypted=encrypt(url))
    sql = task("sql", sql_task={"connection": "db", "sql": "SELECT 1"})
    secret("url", url.replace("postgresql", "http"))
    run = ended(start(flow(sql, task("http", http_task={"url": "{{secrets/s/url}}"}))))
    for told in (why_unusable(stored), *(row(run, key).attempt.error for key in ("sql", "http"))):
        assert ("as %40" in told, "dor" in told, "Horse" in told) == (True, False, False)


@pytest.mark.parametrize("name", ["database_url", "broker_url", "email_url", "heartbeat_url"])
def test_a_setting_that_cannot_be_read_is_named_and_not_repeated(tmp_path, name):
    for url in (f"redis://u:{UNCLEAR}@127.0.0.1/0", "redis://u:Tr0ubHorse9x/0"):
        assert f"Refused: HEADRACE_{name.upper()}" in in_a_new_process(tmp_path, "", **{name: url})


def test_the_servers_own_database_is_verified(database, tmp_path):
    def told(host, trusting=None, mode="require"):
        code = "from django.db import connection; connection.ensure_connection()"
        return in_a_new_process(tmp_path, code, trusting, database_url=database.at(host, f"?sslmode={mode}"))

    assert UNVERIFIED in told("localhost")
    assert "does not match host name" in told("127.0.0.1", database.certificate)
    assert told("localhost", database.certificate) == told("127.0.0.1", mode="prefer") == "connected"


def assert_verified(url, asks_for_tls, names_authority, certificate, monkeypatch):
    """Of a connection to `localhost`, with these two kinds of option."""

    def told(query, host="localhost"):
        return why_unusable(Connection(encrypted=encrypt(f"{url.replace('localhost', host)}?{query}")))

    assert UNVERIFIED in told(asks_for_tls)
    assert told(f"{asks_for_tls}&{names_authority}={certificate.file}") is None
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
    assert told(asks_for_tls) is None
    assert "match" in told(asks_for_tls, "127.0.0.1")
    monkeypatch.delenv("SSL_CERT_FILE")


def test_a_connection_to_postgresql_is_verified(database, monkeypatch):
    for asks in ("sslmode=require", "sslmode=verify-full"):
        assert_verified(database.at("localhost"), asks, "sslrootcert", database.certificate, monkeypatch)


def test_a_connection_to_mariadb_is_verified(monkeypatch):
    server = MariaDb()
    certificate = Certificate(server.folder)
    server.command += [f"--ssl-cert={certificate.file}", f"--ssl-key={certificate.key}"]
    with server:
        url = server.new_database().replace("127.0.0.1", "localhost")
        for asks in ("ssl=true", "ssl_verify_identity=true", "ssl_check_hostname=true"):
            assert_verified(url, asks, "ssl_ca", certificate, monkeypatch)


@pytest.mark.slow
def test_a_redis_broker_is_verified(tmp_path):
    certificate, server, port = Certificate(tmp_path), Redis(), free_port()
    server.command += ["--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", PASSWORD]
    server.command += ["--tls-cert-file", certificate.file, "--tls-key-file", certificate.key]

    def told(host, trusting=None, query=""):
        code = "from runs.infra.celery_app import app; app.connection_for_write().connect()"
        return in_a_new_process(
            tmp_path, code, trusting, broker_url=f"rediss://:{PASSWORD}@{host}:{port}/0{query}"
        )

    with server:
        own_authority = f"?ssl_ca_certs={certificate.file}"
        assert UNVERIFIED in told("localhost")
        assert "mismatch" in told("127.0.0.1", certificate)
        assert "mismatch" in told("127.0.0.1", query=own_authority)
        assert told("localhost", certificate) == told("localhost", query=own_authority) == "connected"


@pytest.mark.parametrize(("scheme", "option"), [("smtp+tls", "tls_context"), ("smtp+ssl", "ssl_context")])
def test_a_mail_server_is_verified(tmp_path, scheme, option):
    certificate, passwords = Certificate(tmp_path), []

    def log_in(server, session, envelope, mechanism, given):
        passwords.append(given.password.decode())
        return AuthResult(success=True)

    options = {option: certificate.server_context(), "authenticator": log_in, "auth_require_tls": False}
    server = Controller(Sink(), hostname="127.0.0.1", port=free_port(), **options)
    code = "from runs.notifications.channels import *; send_email('a@b.test', Message('test', 'A', [], '/'))"
    url = f"{scheme}://u:{PASSWORD}@localhost:{server.port}"
    server.start()
    try:
        assert UNVERIFIED in in_a_new_process(tmp_path, code, email_url=url)
        assert in_a_new_process(tmp_path, code, certificate, email_url=url) == "connected"
    finally:
        server.stop()
    assert passwords == [PASSWORD]


@contextmanager
def web_server(certificate=None):
    """Its `logins` are the Authorization headers that it was sent."""
    inbox = WebInbox()
    inbox.logins = []

    class Handler(inbox.RequestHandlerClass):
        def end_headers(self):
            inbox.logins.append(self.headers["Authorization"])
            super().end_headers()

    inbox.RequestHandlerClass = Handler
    if certificate:
        inbox.socket = certificate.server_context().wrap_socket(inbox.socket, server_side=True)
    with inbox:
        yield inbox


def test_webhooks_apprise_and_http_tasks_send_a_special_password_whole(engine):
    secret("k", PASSWORD)
    with web_server() as server:
        place = f"127.0.0.1:{server.server_port}/in"
        for scheme in ("http", "json"):
            channels.kind_of(url := f"{scheme}://u:{PASSWORD}@{place}")
            channels.send_to_url(url, MESSAGE)
        ended(start(flow(task("a", http_task={"url": "http://u:{{secrets/s/k}}@" + place}))))
    assert server.logins == [f"Basic {b64encode(f'u:{PASSWORD}'.encode()).decode()}"] * 3


def test_no_web_client_speaks_to_an_unverified_server(engine, tmp_path):
    with web_server(Certificate(tmp_path)) as server:
        url = f"https://localhost:{server.server_port}"
        with pytest.raises(Refused, match=UNVERIFIED):
            channels.send_to_url(url, MESSAGE)
        with pytest.raises(Refused, match=UNVERIFIED):
            channels.ping(url)
        with pytest.raises(Refused):
            channels.send_to_url(url.replace("https", "jsons"), MESSAGE)
        assert UNVERIFIED in row(ended(start(flow(task("a", http_task={"url": url})))), "a").attempt.error
        for address, told in ((url, UNVERIFIED), (url.replace("//", f"//u:{PASSWORD}@"), "takes no user")):
            site = Installation(tmp_path, url=address, token="hr1")
            done = subprocess.run([*site.program, "runs"], env=site.env, capture_output=True, text=True)
            assert told in " ".join(done.stderr.split())
    assert server.paths == []
