"""Prints where a client's first connection goes in each case of dialects.jsonl.

    unshare -n -m python3 measure.py CASES [--batch] COMMAND...

The command is started for each case, with only its variables, and with its URL as the last argument. With --batch it is
started once. It then reads each case as a line of JSON, and prints a line when it has tried the URL.
"""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from urllib.parse import urlsplit

PROXY = "192.0.2.1"
ADDRESSES = {"proxy.test": PROXY, "inside.example.com": "10.1.2.3", "loop.example.com": "127.0.0.1"}
PORTS = [80, 443, 1080, 3128, 6443, 8080, 8443, *range(3101, 3108)]
SECONDS = 20


def isolate(urls: list[str]) -> None:
    """Makes every address local, and gives each name an address."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this under unshare -n -m")
    if os.readlink("/proc/self/ns/mnt") == os.readlink(f"/proc/{os.getppid()}/ns/mnt"):
        sys.exit("run this under unshare -n -m")
    for command in ["link set lo up", "route add local 0.0.0.0/0 dev lo", "address add 2001:db8::5/128 dev lo nodad"]:
        subprocess.run(["ip", *command.split()], check=True)
    subprocess.run(["ip", "address", "add", f"{PROXY}/32", "dev", "lo"], check=True)
    hosts = {"localhost": "127.0.0.1", **ADDRESSES}
    for url in urls:
        name = urlsplit(url).hostname or ""
        if ":" not in name and not name[0].isdigit():
            hosts.setdefault(name, "10.96.0.1" if name.startswith("kubernetes.") else "203.0.113.10")
    files = {
        "/etc/hosts": "".join(f"{address} {name}\n" for name, address in hosts.items()),
        "/etc/resolv.conf": "nameserver 127.0.0.53\n",
    }
    for path, text in files.items():
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(text)
            file.flush()
            subprocess.run(["mount", "--bind", file.name, path], check=True)


def record(listener: socket.socket, variables: dict[str, str]) -> dict[str, str]:
    """The route that a waiting connection took, and what it sent first."""
    connection, _ = listener.accept()
    with connection:
        address, port = connection.getsockname()[:2]
        has_sent, _, _ = select.select([connection], [], [], 2)
        head = connection.recv(4096).decode("latin-1") if has_sent else ""
    if not address.endswith(PROXY):
        return {"route": "direct", "head": head}
    names = [name for name, value in variables.items() if value.endswith(f":{port}")]
    return {"route": f"proxy:{names[0]}" if 3100 < port < 3108 else "proxy", "head": head}


def watch(listeners: list[socket.socket], output: int, variables: dict[str, str]) -> dict[str, str]:
    """Answers connections until the client prints a line or ends, and returns the first."""
    first = None
    by_number = {listener.fileno(): listener for listener in listeners}
    while True:
        ready, _, _ = select.select([*by_number, output], [], [], SECONDS)
        if not ready:
            sys.exit("the client hangs")
        waiting = [by_number[number] for number in ready if number != output]
        if not waiting:
            message = os.read(output, 65536).decode(errors="replace")
            return first or {"route": "error", "message": message}
        seen = record(waiting[0], variables)
        first = first or seen


def main() -> None:
    path, *command = sys.argv[1:]
    with open(path) as file:
        cases = [json.loads(line) for line in file]
    isolate([case["url"] for case in cases])
    listeners = [socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True) for port in PORTS]
    batch = None
    if command[0] == "--batch":
        empty: dict[str, str] = {}
        batch = subprocess.Popen(command[1:], env=empty, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    for case in cases:
        client = batch or subprocess.Popen([*command, case["url"]], env=case["env"], stdout=subprocess.PIPE, bufsize=0)
        assert client.stdout
        if client.stdin:
            client.stdin.write(json.dumps(case).encode() + b"\n")
        print(json.dumps({"id": case["id"], **watch(listeners, client.stdout.fileno(), case["env"])}), flush=True)
        if not batch:
            client.kill()
            client.wait()


main()
