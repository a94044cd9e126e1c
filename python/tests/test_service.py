"""The scoring service, against the OpenAPI document that it serves."""

import json
import socket
import time
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import jsonschema
import numpy as np
import pandas as pd

REQUESTS = [
    ("/v1/score", {"id": 1, "request_id": "a"}, 200),
    ("/v1/score", {"id": ["2"], "features": {"a": 1e6}}, 200),
    ("/v1/score", {"id": "nobody", "request_id": "b"}, 404),
    ("/v1/score", {"id": 1, "features": {"c": 1}}, 422),
    ("/v1/score", {"name": 1}, 400),
    ("/v1/score/batch", {"requests": [{"id": 1}, {"id": "nobody"}]}, 200),
    ("/v1/score/batch", {"requests": [{"id": 1}] * 1001}, 413),
    ("/healthz", None, 200),
]


def exchange(url, body=None):
    try:
        response = urlopen(url, body and json.dumps(body).encode())
    except HTTPError as refusal:
        response = refusal
    except URLError:
        return 0, None
    return response.status, json.load(response)


def wait_for(url, status):
    for _ in range(1000):
        if exchange(url)[0] == status:
            return
        time.sleep(0.05)
    raise TimeoutError(url)


def test_every_reply_fits_the_document(deployed, command):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1500, 5)), columns=list("abuvw")).rename_axis("id")
    table[["a", "b"]].assign(y=table.sum(axis=1) > random.logistic(size=1500)).to_csv("bank.csv")
    table[["u", "v", "w"]].to_csv("shop.csv")
    Path(deployed).write_text("score = { bands = [0.5], fallback = 'alone' }" + Path(deployed).read_text())
    assert [
        party.wait() for party in [command(f"train {deployed} --as {name}") for name in ("bank", "shop")]
    ] == [0, 0]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command(f"serve {deployed} --model out/train --as bank --listen {address}")
    wait_for(f"http://{address}/healthz", 503)
    document = exchange(f"http://{address}/openapi.json")[1]
    # A field that the document lacks must fail.
    for schema in document["components"]["schemas"].values():
        if "properties" in schema:
            schema["additionalProperties"] = False

    def validator(message):
        schema = message["content"]["application/json"]["schema"]
        return jsonschema.Draft202012Validator(schema | {"components": document["components"]})

    def check(path, body, status):
        operation = document["paths"][path]["post" if body else "get"]
        found, reply = exchange(f"http://{address}{path}", body)
        assert found == status
        validator(operation["responses"][str(status)]).validate(reply)
        if body:
            assert validator(operation["requestBody"]).is_valid(body) == (status not in (400, 413))

    for path, body, status in REQUESTS:
        if status == 200:
            check(path, body, 503)
    command(f"serve {deployed} --model out/train --as shop")
    wait_for(f"http://{address}/healthz", 200)
    for request in REQUESTS:
        check(*request)
