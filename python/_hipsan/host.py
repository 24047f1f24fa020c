"""Asks hipsan itself, in lines of JSON. src/host/python/service.ts answers."""

import json
import os
import sys

# Test suites replace `socket.socket` to keep off the network.
from _socket import AF_UNIX, socket
from typing import Any

# The run's own socket has the same name but for its last letter.
ADDRESS = "\0" + os.environ.get("HIPSAN_SOCKET", "")[:-1] + "p"


def ask(request: dict[str, object]) -> Any:
    """None if hipsan is out of reach. A connection for each request is safe from forks, threads and `closerange`."""
    connection = socket(AF_UNIX)
    try:
        connection.settimeout(None)
        connection.connect(ADDRESS)
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(b"".join(iter(lambda: connection.recv(2**16), b"")) or "null")
    except OSError:
        return None
    finally:
        connection.close()


def note(text: str) -> None:
    """Adds a line to the report, once for the whole run."""
    if not ask({"note": text}):
        print(f"hipsan: {text}", file=sys.stderr)
