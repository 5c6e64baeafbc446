"""Clients that do what Go and curl will not. Usage: odd_clients.py FUNCTION [ARGUMENT...]"""

import contextlib
import ctypes
import errno
import itertools
import os
import platform
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

PROXY = ("10.20.0.2", 3128)
CONNECT = b"CONNECT registry.outside.example:443 HTTP/1.1\r\nHost: registry.outside.example\r\n\r\n"

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
MAP_GET_NEXT_KEY, PROG_LOAD, PROG_ATTACH, PROG_QUERY, LINK_CREATE = 4, 5, 8, 16, 28
INGRESS, EGRESS, SOCK_OPS = 0, 1, 3
# Each with the type of its programs.
HOOKS = {INGRESS: 8, EGRESS: 8, SOCK_OPS: 13}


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
    """The kernel dials the second subflow by itself, if it has MPTCP."""
    protocol, subflows = (socket.IPPROTO_MPTCP, 2) if Path("/proc/sys/net/mptcp").exists() else (0, 1)
    with socket.socket(proto=protocol) as server, socket.socket(proto=protocol) as client:
        server.bind(("127.0.0.1", 7000))
        server.listen()
        client.connect(("127.0.0.1", 7000))
        with server.accept()[0] as accepted:
            deadline = time.monotonic() + 30
            while subprocess.check_output(["ss", "-Htn", "dport", "7000"]).count(b"\n") < subflows:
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


def bpf(command: int, request: "ctypes.Array[ctypes.c_char]") -> int:
    result: int = ctypes.CDLL(None).syscall(SYS_BPF, command, request, len(request))
    assert result >= 0, f"bpf command {command} failed"
    return result


def attribute(layout: str, *fields: int) -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(struct.pack(layout, *fields), 128)


def attached_programs() -> None:
    """Prints how many programs the node's cgroup has for ingress, egress and socket operations."""
    cgroup = os.open("/sys/fs/cgroup", os.O_RDONLY)
    for hook in HOOKS:
        request = attribute("II", cgroup, hook)
        bpf(PROG_QUERY, request)
        print(struct.unpack_from("I", request, 24)[0], end=" ")


def empty_program(hook: int) -> int:
    """One that only returns 1."""
    code = ctypes.create_string_buffer(struct.pack("<QQ", 0xB7 | 1 << 32, 0x95))
    licence = ctypes.create_string_buffer(b"MIT")
    return bpf(PROG_LOAD, attribute("IIQQ", HOOKS[hook], 2, ctypes.addressof(code), ctypes.addressof(licence)))


def empty_hooks() -> None:
    """What any tracer on these hooks must cost."""
    cgroup = os.open("/sys/fs/cgroup", os.O_RDONLY)
    for hook in HOOKS:
        bpf(LINK_CREATE, attribute("III", empty_program(hook), cgroup, hook))
    print("attached", flush=True)
    signal.pause()


def rewrite_dials(service: str, pod: str) -> None:
    """Swaps one address for another inside `connect()` on the node, as a socket load balancer does."""
    load, jump_if_not_equal, move, store, leave = 0x61, 0x56, 0xB4, 0x63, 0x95
    socket_address, connect_ipv4, address_offset = 18, 10, 4
    old, new = (struct.unpack("i", socket.inet_aton(address))[0] for address in (service, pod))
    steps = [  # The second field has the source register, then the destination.
        (load, 0x12, address_offset, 0),
        (jump_if_not_equal, 0x02, 2, old),
        (move, 0x02, 0, new),
        (store, 0x21, address_offset, 0),
        (move, 0x00, 0, 1),
        (leave, 0x00, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("<BBhi", *step) for step in steps))
    licence = ctypes.create_string_buffer(b"MIT")
    fields = (socket_address, len(steps), ctypes.addressof(code), ctypes.addressof(licence), connect_ipv4)
    program = bpf(PROG_LOAD, attribute("IIQQ44xI", *fields))
    bpf(LINK_CREATE, attribute("III", program, os.open("/sys/fs/cgroup", os.O_RDONLY), connect_ipv4))
    print(os.getpid(), flush=True)
    signal.pause()


def exclusive_program() -> None:
    """Takes the socket operations of the node's cgroup in the old way, and prints the id of whoever has them."""
    cgroup = os.open("/sys/fs/cgroup", os.O_RDONLY)
    ids = (ctypes.c_uint32 * 1)()
    query = attribute("IIIIQI", cgroup, SOCK_OPS, 0, 0, ctypes.addressof(ids), 1)
    bpf(PROG_QUERY, query)
    if ids[0] == 0:
        bpf(PROG_ATTACH, attribute("III", cgroup, empty_program(SOCK_OPS), SOCK_OPS))
        exclusive_program()
    else:
        print(ids[0])


def without_links(*command: str) -> None:
    """Runs a command that sees a kernel from before BPF links: to that, their command is invalid."""
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    invalid, allow = 0x50000 | errno.EINVAL, 0x7FFF0000
    steps = [
        (load, 0, 0, 0),  # The call's number.
        (jump_if_equal, 0, 3, SYS_BPF),
        (load, 0, 0, 16),  # Its first argument.
        (jump_if_equal, 0, 1, LINK_CREATE),
        (answer, 0, 0, invalid),
        (answer, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_seccomp, with_filter = 22, 2
    assert ctypes.CDLL(None).prctl(set_seccomp, with_filter, attribute("HQ", len(steps), ctypes.addressof(code))) == 0
    os.execvp(command[0], command)


def short_connections(count: str) -> None:
    """Each ends in another way."""
    with socket.create_server(("127.0.0.1", 7000)) as server:
        for number in range(int(count)):
            dial("127.0.0.1", "1")
            with socket.create_connection(("127.0.0.1", 7000)) as client, server.accept()[0] as accepted:
                client.send([b"", b"some other protocol", CONNECT][number % 3])
                if number % 2:
                    accepted.close()


def hold_others(count: str) -> None:
    """Keeps connections open that have shown themselves to be of no interest."""
    with socket.create_server(("127.0.0.1", 7001)) as server, contextlib.ExitStack() as held:
        for _ in range(int(count)):
            held.enter_context(socket.create_connection(("127.0.0.1", 7001))).send(b"some other protocol")
            held.enter_context(server.accept()[0])
        marks()


def marks() -> None:
    """Prints how many sockets the tracer in $TRACER has marked."""
    hash_map, get_descriptor = "map_type:\t1\n", 438
    tracer = os.environ["TRACER"]
    infos = Path(f"/proc/{tracer}/fdinfo").iterdir()
    number = next(int(info.name) for info in infos if hash_map in info.read_text())
    table = ctypes.CDLL(None).syscall(get_descriptor, os.pidfd_open(int(tracer)), number, 0)
    key, count = ctypes.c_uint64(), 0
    request = attribute("IQQ", table, ctypes.addressof(key), ctypes.addressof(key))
    while ctypes.CDLL(None).syscall(SYS_BPF, MAP_GET_NEXT_KEY, request, len(request)) == 0:
        count += 1
    print(count)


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
    """Answers each request with the next of these statuses. For a 200 it asks the real proxy, unless told to hold."""
    answers = itertools.cycle(statuses)
    tunnels = []
    with socket.create_server(("127.0.0.1", int(port))) as server:
        while True:
            client = server.accept()[0]
            request = client.recv(4096)
            status = next(answers) if request else None
            is_held = b"Hold" in request
            if status == "200" and not is_held:
                relay_to_proxy(client, request)
            elif status:
                client.send(f"HTTP/1.1 {status} Status\r\n\r\n".encode())
            if is_held:
                tunnels.append(client)
            else:
                client.close()


def relay_to_proxy(client: socket.socket, request: bytes) -> None:
    with socket.create_connection(PROXY) as proxy, contextlib.suppress(ConnectionError):
        proxy.sendall(request)
        while ready := select.select([client, proxy], [], [])[0]:
            data = ready[0].recv(8192)
            if not data:
                return
            (proxy if ready[0] is client else client).sendall(data)


def hold_tunnels(port: str, count: str) -> None:
    with contextlib.ExitStack() as tunnels:
        for _ in range(int(count)):
            proxy = tunnels.enter_context(socket.create_connection(("127.0.0.1", int(port))))
            proxy.send(CONNECT.replace(b"Host", b"Hold"))
            assert b" 200 " in proxy.recv(4096)
        time.sleep(0.5)


def note_dials(*ports: str) -> None:
    """Appends the port of each connection to /tmp/dialled, and refuses its request."""
    servers = [socket.create_server(("", int(port))) for port in ports]
    while True:
        for server in select.select(servers, [], [])[0]:
            with server.accept()[0] as client, open("/tmp/dialled", "a") as log, contextlib.suppress(OSError):
                print(server.getsockname()[1], file=log, flush=True)
                client.recv(8192)
                client.send(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


def ask_txt(server: str, name: str) -> None:
    """Asks as an ACME client does for its challenge, at a server of its own choice."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        asker.sendto(struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, 16, 1), (server, 53))
        select.select([asker], [], [], 4)


def dial_and_accept(server: socket.socket, address: str, request: bytes = b"") -> None:
    with socket.create_connection((address, server.getsockname()[1])) as client, server.accept()[0] as served:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if request:
            client.sendall(request)
            served.recv(8192)
            served.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            client.recv(8192)
        # If the server closed first, it would have cut a tunnel.
        client.close()


def dial_many(count: str) -> None:
    with socket.create_server(("127.0.0.1", 7777)) as server:
        for _ in range(int(count)):
            dial_and_accept(server, "127.0.0.1")


def ask_many(count: str) -> None:
    """Is its own proxy, and is served a new host each time."""
    with socket.create_server(("127.0.0.1", 7777)) as server:
        for _ in range(int(count)):
            dial_and_accept(server, "127.0.0.1", f"CONNECT h{os.urandom(4).hex()}.example.com:443 HTTP/1.1\r\n\r\n".encode())


def be_busy(seconds: str) -> None:
    """Each second: 200 direct connections on 250 routes, 10 names through the search list, and 2 tunnels."""
    began = time.monotonic()
    with socket.create_server(("", 7777)) as server:
        for number in range(int(seconds) * 200):
            time.sleep(max(0, began + number / 200 - time.monotonic()))
            dial_and_accept(server, f"127.0.1.{1 + number % 250}", b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
            if number % 20 == 0:
                socket.getaddrinfo(["www.example.com", "mirror.example.com"][number % 40 // 20], 443, socket.AF_INET)
            if number % 100 == 0:
                with socket.create_connection(PROXY) as client:
                    client.sendall(CONNECT)
                    client.recv(8192)


def be_rude(port: str) -> None:
    """Holds connections that send nothing, half a request, rubbish, an endless head, or never read."""
    openings = [b"", b"GET /metr", os.urandom(500), b"GET / HTTP/1.1\r\nA: " + b"a" * 60000, b"GET /metrics HTTP/1.1\r\n\r\n" * 99]
    clients = []
    for opening in openings * 100:
        clients.append(socket.create_connection(("127.0.0.1", int(port))))
        with contextlib.suppress(OSError):
            clients[-1].send(opening, socket.MSG_DONTWAIT)
    print(os.getpid(), flush=True)
    signal.pause()


def pam_environment() -> None:
    """Prints what the service `lab` gives a session, as `env -0` would."""
    pam, handle = ctypes.CDLL("libpam.so.0"), ctypes.c_void_p()
    no_conversation = (ctypes.c_void_p * 2)()
    assert pam.pam_start(b"lab", b"root", no_conversation, ctypes.byref(handle)) == 0
    pam.pam_open_session(handle, 0)
    pam.pam_getenvlist.restype = ctypes.POINTER(ctypes.c_char_p)
    for entry in itertools.takewhile(bool, pam.pam_getenvlist(handle)):
        sys.stdout.buffer.write(entry + b"\0")


globals()[sys.argv[1]](*sys.argv[2:])
