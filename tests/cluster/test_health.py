"""The health checks, and the HAProxy configuration in deploy/ that uses them."""

import contextlib
import re
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import services
from nodes import Node, node
from replicas import change_setting
from s3_proxy import start_s3_proxy
from workload import LARGE, assert_busy, create_resources

import harness

CONFIGURED_PORTS = {"blob": "10000", "queue": "10001", "table": "10002", "console": "10003"}


@contextlib.contextmanager
def start_balancer(nodes: list[Node], directory: Path) -> Iterator[tuple[Callable[[], Node], Path]]:
    """Run deploy/haproxy.cfg with loopback addresses. Yield a function that opens new connections, and the log."""
    config = (harness.ROOT / "deploy/haproxy.cfg").read_text()
    config = config.replace("parse-resolv-conf", f"nameserver unused 127.0.0.1:{services.free_port()}")
    for number, each in enumerate(nodes, 1):
        node_ports = each.server.ports | {"console": urlsplit(each.server.console).port}
        config = re.sub(rf"(node-{number}:\d+ check port) 10003", rf"\1 {node_ports['console']}", config)
        for service, port in CONFIGURED_PORTS.items():
            config = config.replace(f"node-{number}:{port}", f"127.0.0.1:{node_ports[service]}")
    ports = {service: services.free_port() for service in CONFIGURED_PORTS}
    for service, port in CONFIGURED_PORTS.items():
        config = config.replace(f"bind :{port}", f"bind 127.0.0.1:{ports[service]}")
    (directory / "haproxy.cfg").write_text(config)

    endpoints = {service: f"http://127.0.0.1:{ports[service]}" for service in harness.SERVICES}
    command = [services.find_daemon("haproxy"), "-db", "-f", str(directory / "haproxy.cfg")]
    log_path = directory / "haproxy.log"
    with log_path.open("w") as log, services.run_daemon(command, ports["table"], stderr=log):
        yield lambda: Node(harness.Server(nodes[0].server.process, directory, endpoints)), log_path


def test_balancer_during_each_outage_passes_on_what_still_works(garage: services.Garage, tmp_path: Path) -> None:
    with services.postgres() as postgres, start_s3_proxy(garage) as proxy, contextlib.ExitStack() as stack:
        variables = garage.variables | {"LAZULITE_DATABASE": postgres.url()}
        nodes = [stack.enter_context(node(variables | proxy.variables)), stack.enter_context(node(variables))]
        create_resources(nodes[0])
        connect, log_path = stack.enter_context(start_balancer(nodes, tmp_path))

        def wait_until_down(*servers: str) -> None:
            harness.wait_until(lambda: all(f"{name} is DOWN" in log_path.read_text() for name in servers), "it is down")

        proxy.rejects_writes = True
        wait_until_down("blob/node-1")
        for number in range(4):
            connect().container.upload_blob(f"large-{number}", bytes(LARGE))

        garage.stop()
        stack.callback(garage.start)
        wait_until_down("blob/node-2")
        connect().container.upload_blob("small", b"needs no S3")
        connect().queue.send_message("needs no S3")
        connect().table.create_entity({"PartitionKey": "needs no S3", "RowKey": ""})
        assert not re.search("(queue|table|console)/node-. is DOWN", log_path.read_text())
        with urlopen(f"{nodes[0].server.console}/healthz") as response:
            assert response.read() == b"blob: large content fails\nqueue: ok\ntable: ok\n"

        change_setting(postgres, "default_transaction_read_only", "on")
        wait_until_down("queue/node-1", "queue/node-2")
        nodes[0].server.process.send_signal(signal.SIGSTOP)
        wait_until_down("responsive/node-1")
        for _ in range(4):
            assert_busy(lambda: connect().queue.send_message("rejected"))
            assert [message.content for message in connect().queue.peek_messages(32)] == ["needs no S3"]


def test_health_checks_while_a_probe_hangs_share_it_and_fail(
    variables: dict[str, str], garage: services.Garage
) -> None:
    with start_s3_proxy(garage) as proxy, node(variables | proxy.variables) as only, ThreadPoolExecutor(8) as pool:
        proxy.stall_once("PUT", "/health")
        assert set(pool.map(only.server.health, ["blob"] * 100)) == {503}
        assert set(pool.map(only.server.health, ["queue", "table", None] * 30)) == {200}
        assert proxy.count_requests("PUT", "/health") == 1
