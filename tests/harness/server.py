"""Runs Lazulite or Azurite on free loopback ports, and learns the ports from its start-up lines."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from harness.programs import lazulite

SERVICES = ("blob", "queue", "table")
ACCOUNT = "devstoreaccount1"
# The published development key. It protects nothing.
KEY = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

WAIT_SECONDS = 60
POLL_SECONDS = 0.005
# Azurite words the line in three ways, one of them without a scheme.
LISTENING = r"(?i){service} service (?:is )?successfully (?:listening at|listens on|started on) (\S+)\n"


def connection_string(endpoints: Mapping[str, str], account: str = ACCOUNT, key: str = KEY) -> str:
    """With the default account, this is `UseDevelopmentStorage=true` spelled out for other ports."""
    scheme = urlsplit(next(iter(endpoints.values()))).scheme
    urls = "".join(f";{service.title()}Endpoint={url}/{account}" for service, url in endpoints.items())
    return f"DefaultEndpointsProtocol={scheme};AccountName={account};AccountKey={key}{urls}"


@dataclass
class Server:
    """A server process. `endpoints` holds a URL such as `http://127.0.0.1:4321` for each service."""

    process: subprocess.Popen[bytes]
    folder: Path
    endpoints: dict[str, str] = field(default_factory=dict)

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def ports(self) -> dict[str, int]:
        return {service: int(url.rpartition(":")[2]) for service, url in self.endpoints.items()}

    @property
    def console(self) -> str:
        """The console's scheme, host and port."""
        return self.wait_for(r"console is listening at (https?://[^/\s]+).*\n")

    @property
    def loadgen_flags(self) -> list[str]:
        """The flags that aim the load generator at this server."""
        return [word for service, port in self.ports.items() for word in (f"--{service}", f"127.0.0.1:{port}")]

    def connection_string(self, account: str = ACCOUNT, key: str = KEY) -> str:
        return connection_string(self.endpoints, account, key)

    def health(self, service: str | None = None) -> int:
        """The status of `/healthz`, or of `/healthz/SERVICE`."""
        with contextlib.closing(HTTPConnection(urlsplit(self.console).netloc, timeout=WAIT_SECONDS)) as connection:
            connection.request("GET", f"/healthz/{service}" if service else "/healthz")
            return connection.getresponse().status

    def peak_memory_mib(self) -> float:
        """The most that has been resident since the process started. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def wait_for(self, pattern: str) -> str:
        """Wait until `pattern` appears on standard output, and return its first group."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            gave_up = self.process.poll() is not None or time.monotonic() > deadline
            if found := re.search(pattern, self.stdout):
                return found[1]
            if gave_up:
                raise RuntimeError(f"the server did not print {pattern!r}:\n{self.stdout}{self.stderr}")
            time.sleep(POLL_SECONDS)


def serve() -> list[str]:
    """The command that starts Lazulite's server."""
    return [lazulite(), "serve", "--console-port", "0"]


def free_port_flags(services: Sequence[str] = SERVICES) -> list[str]:
    return [word for service in services for word in (f"--{service}Port", "0")]


@contextlib.contextmanager
def running(
    command: Sequence[str | Path], *, services: Sequence[str] = SERVICES, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Run `command`, such as `[*serve(), "--silent"]` or `azurite()`, and kill it afterwards.

    It works in a new folder, so its data is thrown away unless the command has a `--location`.
    """
    with tempfile.TemporaryDirectory(prefix="lazulite-") as name:
        folder = Path(name)
        with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
            process = subprocess.Popen(
                [*command, *free_port_flags(services)],
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        try:
            server = Server(process, folder)
            for service in services:
                address = server.wait_for(LISTENING.format(service=service))
                server.endpoints[service] = address if "://" in address else f"http://{address}"
            yield server
        finally:
            process.kill()
            process.wait()
