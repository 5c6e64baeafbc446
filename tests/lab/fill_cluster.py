"""Gives the lab's API server 10,000 Deployments."""

import http.client
import json
import ssl

context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname = False
context.verify_mode = ssl.CERT_NONE
connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=context)


def create(path: str, name: str, fields: dict[str, object]) -> None:
    body = json.dumps({"metadata": {"name": name}, **fields})
    connection.request("POST", path, body, {"Authorization": "Bearer admin", "Content-Type": "application/json"})
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status == 201, text


for team in range(100):
    namespace = f"team{team}"
    entries = ".svc,.cluster.local" if team % 10 == 0 else "10.96.0.0/12,.svc,.cluster.local"
    data = {"HTTPS_PROXY": "http://proxy.corp.example:3128", "NO_PROXY": entries}
    create("/api/v1/namespaces", namespace, {})
    create(f"/api/v1/namespaces/{namespace}/configmaps", "proxy", {"data": data})
    for number in range(100):
        labels = {"app": f"app{number}"}
        app = {"name": "app", "image": "app", "envFrom": [{"configMapRef": {"name": "proxy"}}]}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "logs", "image": "logs"}, app]}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        create(f"/apis/apps/v1/namespaces/{namespace}/deployments", f"app{number}", {"spec": spec})
