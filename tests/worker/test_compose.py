"""docker-compose.yml without Docker: each service's own command, environment and health check, as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.support.desk import ROOT, Desk
from tests.support.models import HEALTHY
from tests.support.needs import lacking
from tests.support.postgres import find_programs, free_port
from tests.support.status_page import visitor
from tests.support.workers import QUIET

# With characters that a URL would need escaped.
DOT_ENV = {"POSTGRES_PASSWORD": "p@ss/w:rd%", "TRIAGE_WEB_LOGINS": "staff:letmein", **QUIET}


def services():
    def value(found):
        return DOT_ENV[found[1]] if found[2] == "?" else DOT_ENV.get(found[1], found[3])

    text = json.dumps(yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"])
    return json.loads(re.sub(r"\$\{(\w+):([-?])([^}]*)\}", value, text))


def test_no_service_has_privileges_or_a_default_password():
    assert re.findall(r"^USER (\d+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    secrets = r"^ *\w*(?:PASSWORD|LOGINS)(?:: |=)(.*)"
    assert set(re.findall(secrets, (ROOT / ".env.example").read_text(), re.MULTILINE)) == {""}
    given = re.findall(secrets, (ROOT / "docker-compose.yml").read_text(), re.MULTILINE)
    assert [bool(re.match(r"\$\{\w+:\?", each)) for each in given] == [True] * 3
    for name, service in services().items():
        assert (service["cap_drop"], service["security_opt"]) == (["ALL"], ["no-new-privileges:true"])
        assert (service["restart"], service["healthcheck"]["test"][0]) == ("unless-stopped", "CMD")
        assert service.get("user") == (None if "build" in service else "postgres")
        assert not {"privileged", "cap_add", "network_mode", "pid"} & service.keys()
        assert ("/dev" in str(service)) == ("profiles" in service) == (name == "board-worker")


def test_the_image_gets_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {
        "pyproject.toml",
        "constraints.txt",
        project["project"]["readme"],
        *wheel["packages"],
        *wheel["force-include"],
    }
    copied = " ".join(re.findall(r"^COPY (.*) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)).split()
    assert set(copied) == needed == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))


def test_docker_compose_takes_the_file_but_not_without_passwords(tmp_path):
    command = [shutil.which("docker-compose")] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"], capture_output=True).returncode:
        lacking("Docker Compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copy(ROOT / ".env.example", tmp_path / ".env")
    command += ["--profile", "boards", "config", "--format", "json"]
    assert "missing a value" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    (tmp_path / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in DOT_ENV.items()))
    resolved = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)["services"]
    # So the next test starts what Compose would.
    for name, service in services().items():
        assert resolved[name]["command"] == service["command"]
        assert resolved[name]["environment"] == {**(DOT_ENV if "env_file" in service else {}), **service["environment"]}


class Host:
    """Stands in for the engine: container names become loopback, and their ports and volumes get places here."""

    def __init__(self, desk, programs):
        self._desk, self.services = desk, services()
        self.ports = {"5432": str(free_port()), "8000": str(free_port())}
        self._places = {"@db": "@127.0.0.1", "0.0.0.0": "127.0.0.1", "/drop": str(desk.folder / "drop"), **self.ports}
        self._path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.more = {name: {} for name in self.services}

    def _mapped(self, text):
        return re.sub("|".join(map(re.escape, self._places)), lambda found: self._places[found[0]], text)

    def how_to_run(self, name, words):
        service = self.services[name]
        own = {**(DOT_ENV if "env_file" in service else {}), **service["environment"]}
        variables = {key: self._mapped(value) for key, value in own.items()} | self.more[name]
        command = [sys.executable, "-m", *words] if words[0] == "triage" else words
        # As `cap_drop` and `security_opt` ask. Only root has any capabilities to drop.
        is_root = os.geteuid() == 0
        user = ["--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (is_root and "user" in service)
        confined = ["setpriv", "--no-new-privs", *["--bounding-set=-all", "--inh-caps=-all"] * is_root, *user]
        environment = self._desk.environment(**variables, PATH=self._path)
        return {"args": [*confined, *map(self._mapped, command)], "env": environment, "cwd": "/"}

    def is_healthy(self, name):
        check = self.services[name]["healthcheck"]["test"][1:]
        return subprocess.run(**self.how_to_run(name, check), capture_output=True).returncode == 0

    @contextmanager
    def up(self, name):
        log = self._desk.folder / f"{name}.log"
        with log.open("w") as file:
            process = subprocess.Popen(**self.how_to_run(name, self.services[name]["command"]), stderr=file)
        try:
            deadline = time.monotonic() + 300
            while not self.is_healthy(name):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.3)
            yield
        finally:
            process.terminate()
            process.wait(120)

    @contextmanager
    def database_volume(self):
        """What the postgres image does on its first start."""
        given = self.services["db"]["environment"]
        with tempfile.TemporaryDirectory() as folder:
            if os.geteuid() == 0:
                shutil.chown(folder, "nobody")
            Path(folder, "password").write_text(given["POSTGRES_PASSWORD"])
            self.more["db"] = {"PGDATA": f"{folder}/data", "PGPORT": self.ports["5432"]}
            options = ["-U", given["POSTGRES_USER"], f"--pwfile={folder}/password", "-A", "scram-sha-256", "-E", "UTF8"]
            subprocess.run(**self.how_to_run("db", ["initdb", *options, "--no-locale", "--no-sync"]), check=True)
            with Path(folder, "data/postgresql.conf").open("a") as settings:
                settings.write(f"listen_addresses = '127.0.0.1'\nunix_socket_directories = '{folder}'\nfsync = off\n")
            create = f"CREATE DATABASE {given['POSTGRES_DB']}\n"
            subprocess.run(**self.how_to_run("db", ["postgres", "--single", "postgres"]), input=create, text=True)
            yield


def test_the_services_start_and_take_a_model_from_the_page_to_a_verdict(tmp_path, toolkits, postgres_server):
    host = Host(Desk(tmp_path).borrow(toolkits, "2.3.0"), find_programs())
    with ExitStack() as stack:
        stack.enter_context(host.database_volume())
        for name in ("db", "web", "worker"):
            stack.enter_context(host.up(name))
        assert not host.is_healthy("board-worker")
        with host.up("board-worker"), visitor(f"http://127.0.0.1:{host.ports['8000']}") as page:
            assert page.get("/api/bugs").status_code == 401
            page.auth = ("staff", "letmein")
            assert page.submit("/add", files={"files": ("model.onnx", HEALTHY)}).status_code == 303
            deadline = time.monotonic() + 600
            while page.get("/api/bugs/1").json().get("status") != "not-reproduced":
                assert time.monotonic() < deadline, (tmp_path / "worker.log").read_text()
                time.sleep(0.3)
    assert '"event": "worker stopped"' in (tmp_path / "worker.log").read_text()
