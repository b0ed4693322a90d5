"""SQLite, DuckDB, and PostgreSQL and MariaDB servers that listen only on a socket in a temporary folder."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

_SECONDS_TO_START = 120


class Database:
    """A connection with one table, `t`. `error` is the class of the driver's errors."""

    def __init__(self, dialect, connection, error, *, placeholder="?", quote='"'):
        self.dialect = dialect
        self.error = error
        self._cursor = connection.cursor()
        self._placeholder = placeholder
        self._quote = quote

    def fill(self, types, rows):
        """Make the table anew, given the SQL type of each column by its name."""
        quote = self._quote
        columns = [f"{quote}{name.replace(quote, 2 * quote)}{quote} {kind}" for name, kind in types.items()]
        self._cursor.execute("DROP TABLE IF EXISTS t")
        self._cursor.execute(f"CREATE TEMPORARY TABLE t (row_index INTEGER, {', '.join(columns)})")
        placeholders = ", ".join([self._placeholder] * (len(types) + 1))
        numbered = [(index, *row) for index, row in enumerate(rows)]
        self._cursor.executemany(f"INSERT INTO t VALUES ({placeholders})", numbered)

    def decide(self, written):
        """What the result of `to_sql` gives for each row."""
        expressions = written.values() if isinstance(written, dict) else [written]
        self._cursor.execute(f"SELECT {', '.join(expressions)} FROM t ORDER BY row_index")
        rows = self._cursor.fetchall()
        return [list(row) if isinstance(written, dict) else row[0] for row in rows]


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield Database("sqlite", connection, sqlite3.Error)


@contextmanager
def duckdb():
    driver = pytest.importorskip("duckdb")
    with driver.connect(":memory:") as connection:
        yield Database("duckdb", connection, driver.Error)


@contextmanager
def postgres():
    driver = pytest.importorskip("psycopg")
    server = _find("postgres", *Path("/usr/lib/postgresql").glob("*/bin"))
    with _private_folder() as folder:
        setup = [server.resolve().with_name("initdb"), "--pgdata=data", "--username=tests", "--auth=trust"]
        _run([*setup, "--encoding=UTF8", "--no-locale", "--no-sync"], folder)
        command = [server, "-D", "data", "-k", folder, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off"]

        def connect():
            options = {"user": "tests", "dbname": "postgres", "client_encoding": "UTF8", "autocommit": True}
            # A prepared statement would keep the types of a table that has since been replaced.
            return driver.connect(host=str(folder), port=5432, prepare_threshold=None, **options)

        with _serve(command, folder, connect, driver.OperationalError, signal.SIGINT) as connection:
            yield Database("postgres", connection, driver.Error, placeholder="%s")


@contextmanager
def mariadb():
    driver = pytest.importorskip("pymysql")
    server = _find("mariadbd", "/usr/sbin")
    with _private_folder() as folder:
        # With no accounts to check, the server needs no system tables, and starts in an empty folder.
        command = [server, "--no-defaults", "--skip-networking", "--skip-grant-tables", f"--socket={folder}/socket"]
        command += [f"--datadir={folder}", f"--tmpdir={folder}", "--skip-innodb", "--default-storage-engine=MyISAM"]

        def connect():
            return driver.connect(unix_socket=f"{folder}/socket", user="tests", charset="utf8mb4", autocommit=True)

        with _serve(command, folder, connect, driver.OperationalError, signal.SIGTERM) as connection:
            # Debian's default, which ignores case, accents and trailing spaces.
            connection.cursor().execute("CREATE DATABASE tests COLLATE utf8mb4_general_ci")
            connection.select_db("tests")
            yield Database("mysql", connection, driver.Error, placeholder="%s", quote="`")


DATABASES = {"sqlite": sqlite, "duckdb": duckdb, "postgres": postgres, "mariadb": mariadb}


def _find(program, *more_folders):
    found = shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), *map(str, more_folders)]))
    if found is None or os.name != "posix":
        pytest.skip(f"needs {program}")
    return Path(found)


def _user():
    """The servers refuse to run as root."""
    return "nobody" if os.geteuid() == 0 else None


@contextmanager
def _private_folder():
    """Not pytest's own, whose path is too long for a socket, and which other users cannot enter."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if _user():
            shutil.chown(folder, _user())
        yield Path(folder)


def _run(command, folder):
    done = subprocess.run(command, cwd=folder, user=_user(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@contextmanager
def _serve(command, folder, connect, not_ready, stop):
    """A connection to a new server, which is stopped afterwards with the signal `stop`."""
    log = folder / "log"
    with log.open("w") as file:
        server = subprocess.Popen(command, cwd=folder, user=_user(), stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + _SECONDS_TO_START
        while True:
            try:
                connection = connect()
                break
            except not_ready:
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.05)
        with connection:
            yield connection
    finally:
        server.send_signal(stop)
        server.wait()
