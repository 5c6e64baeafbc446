"""Plays both ends of tunnels on loopback, with records that only look like TLS. Usage: tunnel_clients.py FUNCTION [ARGUMENT...]

Each function asks for a host with its own name.
"""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable

PROXY = ("127.0.0.1", 7443)
ALERT, HANDSHAKE, DATA = 0x15, 0x16, 0x17
SECRET = b"CANARYtunnel"


def record(kind: int, length: int, start: bytes = b"") -> bytes:
    return struct.pack(">BHH", kind, 0x0303, length) + start.ljust(length, b"\x17")


CLIENT_HELLO = record(HANDSHAKE, 200, b"\x01")
# Its session is empty, and its cipher is one of TLS 1.3.
SERVER_HELLO = record(HANDSHAKE, 90, b"\x02" + bytes(38) + b"\x13\x01")
SERVER_FLIGHT = SERVER_HELLO + record(DATA, 1200) + record(DATA, 53)
FINISHED = record(DATA, 53)
REQUEST = record(DATA, 150)


def pass_on(sender: socket.socket, receiver: socket.socket, data: bytes) -> None:
    sender.sendall(data)
    assert receiver.recv(len(data), socket.MSG_WAITALL) == data


def reset(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def open_tunnel(listener: socket.socket, host: str) -> tuple[socket.socket, socket.socket]:
    client = socket.create_connection(listener.getsockname())
    server = listener.accept()[0]
    for end in client, server:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    pass_on(client, server, f"CONNECT {host}.example.com:443 HTTP/1.1\r\n\r\n".encode())
    pass_on(server, client, b"HTTP/1.1 200 OK\r\n\r\n")
    return client, server


def greet(client: socket.socket, server: socket.socket) -> None:
    pass_on(client, server, CLIENT_HELLO)
    pass_on(server, client, SERVER_FLIGHT)


def ask(client: socket.socket, server: socket.socket) -> None:
    greet(client, server)
    pass_on(client, server, FINISHED + REQUEST)


def split_headers(client: socket.socket, server: socket.socket) -> None:
    greet(client, server)
    for byte in record(ALERT, 2, bytes([2, 48])):
        pass_on(client, server, bytes([byte]))
    client.close()


def unread_certificate(client: socket.socket, server: socket.socket) -> None:
    pass_on(client, server, CLIENT_HELLO)
    server.sendall(SERVER_FLIGHT)
    client.recv(1)
    client.close()


def unsent_request(client: socket.socket, server: socket.socket) -> None:
    greet(client, server)
    pass_on(client, server, FINISHED)
    client.send(REQUEST, socket.MSG_MORE)
    client.close()


def reset_in_record(client: socket.socket, server: socket.socket) -> None:
    ask(client, server)
    for _ in range(300):
        pass_on(server, client, record(DATA, 1000) * 3)
    pass_on(server, client, record(DATA, 1000)[:500])
    reset(server)


def tiny_records(client: socket.socket, server: socket.socket) -> None:
    """One packet has more records than the kernel walks, and the next starts with one again."""
    ask(client, server)
    pass_on(server, client, record(DATA, 30) * 100)
    pass_on(server, client, record(DATA, 1000)[:500])
    server.close()


def repeated_answer(client: socket.socket, server: socket.socket) -> None:
    """The acknowledgements are lost, so the answer arrives several times."""
    ask(client, server)
    chain = "add table ip lossy; add chain ip lossy in { type filter hook input priority 0; }"
    subprocess.run(["nft", f"{chain}; add rule ip lossy in tcp dport {PROXY[1]} drop"], check=True)
    pass_on(server, client, record(DATA, 995))
    time.sleep(0.5)
    subprocess.run(["nft", "delete table ip lossy"], check=True)
    server.close()


def closed_before_hello(client: socket.socket, server: socket.socket) -> None:
    server.close()
    assert client.recv(1) == b""
    client.send(CLIENT_HELLO)


def plain_text(client: socket.socket, server: socket.socket) -> None:
    pass_on(client, server, b"ssh " + SECRET)
    pass_on(server, client, bytes([HANDSHAKE]) + SECRET)
    server.close()


def play(*names: str) -> None:
    with socket.create_server(PROXY) as listener:
        for name in names:
            scene: Callable[[socket.socket, socket.socket], None] = globals()[name]
            client, server = open_tunnel(listener, name.replace("_", "-"))
            scene(client, server)
            if client.fileno() >= 0:
                # The end must reach the client before it closes.
                with contextlib.suppress(ConnectionError):
                    client.recv(1)
            client.close()
            server.close()


def fail(name: str, status: str) -> None:
    """Closes a tunnel after the handshake, and exits with that status."""
    with socket.create_server(PROXY) as listener:
        client, server = open_tunnel(listener, name)
        greet(client, server)
        pass_on(client, server, FINISHED)
        client.close()
    os._exit(int(status))


def hold(address: str, count: str) -> None:
    """Keeps that many used tunnels open."""
    tunnels = []
    with socket.create_server((address, PROXY[1])) as listener:
        for number in range(int(count)):
            tunnels.append(open_tunnel(listener, f"host{number % 100}"))
            ask(*tunnels[-1])
    print(os.getpid(), flush=True)
    signal.pause()


globals()[sys.argv[1]](*sys.argv[2:])
