"""An inspecting proxy on 127.0.0.1 that gives the odd answers of real filters. The port or the path chooses one."""

import socket
import ssl
import threading
import time

INSPECTING, PLAIN_PAGE, ALERT = 4000, 4001, 4002
VIA = "Via: 1.1 gateway (Cisco-WSA/14.5)\r\n"
PAGE = "<html>This site is blocked.</html>"


def answer(status: int, headers: str = "", body: str = "") -> bytes:
    return f"HTTP/1.1 {status} Any\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def redirect(status: int, path: str) -> bytes:
    return answer(status, f"{VIA}Location: https://mirror.example.com{path}?CANARY\r\n")


ANSWERS = {
    "/to-page": redirect(302, "/page"),
    "/to-text": redirect(302, "/text"),
    "/to-file": redirect(302, "/file"),
    "/v2/pause": redirect(307, "/v2/images/pause"),
    "/login": answer(401, f"{VIA}WWW-Authenticate: NTLM\r\nWWW-Authenticate: Negotiate\r\n", PAGE),
    "/page": answer(200, "Content-Type: text/html\r\n", PAGE),
    "/text": answer(200, "Content-Type: text/plain\r\n", "Blocked."),
    "/file": answer(200, "Content-Type: application/gzip\r\n", "12345"),
    "/no-body": b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
    "/one-chunk": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n",
    "/closes": answer(200),
}
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("own.crt", "own.key")


def serve(client: socket.socket, port: int) -> None:
    client.recv(9999)
    client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
    if port == INSPECTING:
        client = context.wrap_socket(client, server_side=True)
    request = client.recv(9999)
    if port == PLAIN_PAGE:
        client.sendall(answer(403, body=PAGE))
    elif port == ALERT:
        client.sendall(bytes([21, 3, 3, 0, 2, 2, 49]))
    else:
        path = request.split()[1].decode().split("?")[0]
        client.sendall(ANSWERS.get(path, answer(200)))
        time.sleep(1 if path == "/closes" else 30)
    client.close()


def listen(listener: socket.socket, port: int) -> None:
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], port)).start()


for port in (INSPECTING, PLAIN_PAGE, ALERT):
    threading.Thread(target=listen, args=(socket.create_server(("127.0.0.1", port)), port)).start()
print("ready", flush=True)
