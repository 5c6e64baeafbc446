"""Clients that do what Go and curl will not. Usage: odd_clients.py FUNCTION [ARGUMENT...]"""

import contextlib
import ctypes
import itertools
import os
import platform
import socket
import struct
import subprocess
import sys
import time

PROXY = ("10.20.0.2", 3128)
CONNECT = b"CONNECT registry.outside.example:443 HTTP/1.1\r\nHost: registry.outside.example\r\n\r\n"


def dial(host: str, port: str) -> None:
    with contextlib.suppress(OSError):
        socket.create_connection((host, int(port)), timeout=5).close()


def one_byte_writes() -> None:
    with socket.create_connection(PROXY) as proxy:
        proxy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in CONNECT:
            proxy.send(bytes([byte]))
            time.sleep(0.001)
        assert b" 200 " in proxy.recv(4096)


def repeated_segments() -> None:
    """The acknowledgement and the reply are lost, so both sides send again."""
    with socket.create_connection(PROXY) as proxy:
        chain = "add table ip lossy; add chain ip lossy in { type filter hook input priority 0; }"
        subprocess.run(["nft", f"{chain}; add rule ip lossy in tcp sport 3128 drop"], check=True)
        proxy.send(CONNECT)
        time.sleep(0.5)
        subprocess.run(["nft", "delete table ip lossy"], check=True)
        assert b" 200 " in proxy.recv(4096)


def fast_open() -> None:
    with socket.socket() as proxy:
        proxy.sendto(CONNECT, socket.MSG_FASTOPEN, PROXY)
        assert b" 200 " in proxy.recv(4096)


def dial_again() -> None:
    with socket.socket() as proxy:
        assert proxy.connect_ex((PROXY[0], 9)) != 0
        proxy.connect(PROXY)
        proxy.send(CONNECT)
        assert b" 200 " in proxy.recv(4096)


def v4_mapped() -> None:
    with socket.create_connection((f"::ffff:{PROXY[0]}", PROXY[1])) as proxy:
        proxy.send(CONNECT)
        assert b" 200 " in proxy.recv(4096)


def extension_header() -> None:
    with socket.socket(socket.AF_INET6) as proxy:
        proxy.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, bytes([0, 0, 1, 4, 0, 0, 0, 0]))
        proxy.connect(("fd00:50::1", PROXY[1]))
        proxy.send(CONNECT)
        assert b" 200 " in proxy.recv(4096)


def multipath() -> None:
    """The kernel dials the second subflow by itself."""
    mptcp = 262
    with socket.socket(proto=mptcp) as server, socket.socket(proto=mptcp) as client:
        server.bind(("127.0.0.1", 7000))
        server.listen()
        client.connect(("127.0.0.1", 7000))
        with server.accept()[0] as accepted:
            deadline = time.monotonic() + 30
            while subprocess.check_output(["ss", "-Htn", "dport", "7000"]).count(b"\n") < 2:
                assert time.monotonic() < deadline, "no second subflow"
                client.send(b"ping")
                accepted.send(accepted.recv(4))


def say(*lines: str) -> None:
    """Speaks another protocol to a server of its own."""
    with socket.create_server(("127.0.0.1", 6379)) as server:
        for line in lines:
            with socket.create_connection(("127.0.0.1", 6379)) as client, server.accept()[0] as accepted:
                client.send(f"{line}\r\n\r\n".encode())
                accepted.recv(4096)


def attached_programs() -> None:
    """Prints how many programs the node's cgroup has for ingress, egress and socket operations."""
    bpf, query = {"x86_64": 321, "aarch64": 280}[platform.machine()], 16
    cgroup = os.open("/sys/fs/cgroup", os.O_RDONLY)
    for hook in (0, 1, 3):
        request = ctypes.create_string_buffer(struct.pack("II", cgroup, hook), 128)
        assert ctypes.CDLL(None).syscall(bpf, query, request, 128) == 0
        print(struct.unpack_from("I", request, 24)[0], end=" ")


def tunnel(proxy_url: str, target: str) -> None:
    """Stands for a library that uses the proxy whatever NO_PROXY says."""
    host, _, port = proxy_url.split("://")[-1].rstrip("/").partition(":")
    with socket.create_connection((host, int(port or 80))) as proxy:
        proxy.send(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
        proxy.recv(4096)


def literal_tunnel(proxy_url: str, target: str) -> None:
    """Stands for a library that exempts only the hosts that NO_PROXY spells out."""
    host, _, port = target.rpartition(":")
    host = host.strip("[]")
    if host in os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(","):
        dial(host, port)
    else:
        tunnel(proxy_url, target)


def fake_proxy(port: str, *statuses: str) -> None:
    """Answers each request with the next of these statuses, and carries nothing."""
    answers = itertools.cycle(statuses)
    tunnels = []
    with socket.create_server(("127.0.0.1", int(port))) as server:
        while True:
            client = server.accept()[0]
            request = client.recv(4096)
            if request:
                client.send(f"HTTP/1.1 {next(answers)} Status\r\n\r\n".encode())
            if b"Hold" in request:
                tunnels.append(client)
            else:
                client.close()


def hold_tunnels(port: str, count: str) -> None:
    with contextlib.ExitStack() as tunnels:
        for _ in range(int(count)):
            proxy = tunnels.enter_context(socket.create_connection(("127.0.0.1", int(port))))
            proxy.send(CONNECT.replace(b"Host", b"Hold"))
            assert b" 200 " in proxy.recv(4096)
        time.sleep(0.5)


globals()[sys.argv[1]](*sys.argv[2:])
