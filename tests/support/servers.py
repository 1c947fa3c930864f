"""Throwaway PostgreSQL, MariaDB and Redis servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from glob import glob

import psycopg
import pytest
import sqlalchemy

from tests.support.waiting import wait_for


def free_port():
    """Connects to the port once, since the system then offers it to no parallel test for a minute."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def program(name, *also_in):
    """Skips the test where the program is missing. In CI a skip is a failure."""
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *also_in])) or pytest.skip(
        f"{name} is not installed"
    )


class Server:
    def __init__(self):
        self.port = free_port()
        self.folder = tempfile.mkdtemp(prefix="headrace-server-")
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, cwd=self.folder, **quiet, **self.options)
        wait_for(self.answers, f"{type(self).__name__} to start")

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(30)


class Postgres(Server):
    stop_signal = 2  # its fast shutdown

    def __init__(self, sync=False):
        folders = sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)
        initdb, postgres = program("initdb", *folders), program("postgres", *folders)
        super().__init__()
        # It refuses to run as root.
        self.options = {"user": "postgres"} if os.geteuid() == 0 else {}
        if self.options:
            shutil.chown(self.folder, "postgres")
        setup = [initdb, "-D", "data", "-U", "headrace", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, cwd=self.folder, check=True, capture_output=True, **self.options)
        self.command = [
            postgres,
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "-N",
            "300",
        ]
        self.command += [] if sync else ["-F"]
        self.url = f"postgresql://headrace@127.0.0.1:{self.port}/postgres"

    def answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        name = f"db_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url.rpartition('/')[0]}/{name}"


class MariaDb(Server):
    stop_signal = 9
    options = {}

    def __init__(self):
        install, mariadbd = program("mariadb-install-db"), program("mariadbd", "/usr/sbin")
        super().__init__()
        shared = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=8M"]
        # A server that starts deletes the temporary tables in this folder, also those of another server.
        shared += [f"--tmpdir={self.folder}"]
        shared += ["--user=root"] if os.geteuid() == 0 else []
        setup = [install, *shared, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True)
        self.command = [mariadbd, *shared, "--bind-address=127.0.0.1", f"--port={self.port}"]
        self.command += [f"--socket={self.folder}/socket", "--innodb-flush-log-at-trx-commit=0"]
        self.admin = sqlalchemy.create_engine(f"mysql+pymysql://root@127.0.0.1:{self.port}")

    def answers(self):
        try:
            self.admin.connect().close()
        except sqlalchemy.exc.OperationalError:
            return False
        return True

    def new_database(self):
        """With a user who has rights on nothing else."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        with self.admin.begin() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
            connection.exec_driver_sql(f"CREATE USER {name}@'127.0.0.1'")
            connection.exec_driver_sql(f"GRANT ALL ON {name}.* TO {name}@'127.0.0.1'")
        return f"mysql+pymysql://{name}@127.0.0.1:{self.port}/{name}"


class Redis(Server):
    stop_signal = 9
    options = {}

    def __init__(self):
        executable = program("redis-server")
        super().__init__()
        self.command = [executable, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
