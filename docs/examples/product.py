#!/usr/bin/env python3
"""A Purser product written from docs/products.md, with only the standard library. It shouts back.

    product.py &
    echo hello | purser products open shout:any
"""
import hmac
import json
import os
import secrets
import socketserver
import struct
import tempfile
from typing import TypedDict, cast

END, DATA, EOF = 1, 32, 33
LIMIT = 1 << 20
TOKEN = secrets.token_hex(32)


class Principal(TypedDict):
    name: str


class Call(TypedDict):
    principal: Principal
    caps: list[str]


class Greeting(TypedDict, total=False):
    nonce: str
    proof: str
    call: Call


class Caller(socketserver.StreamRequestHandler):
    def hear(self) -> Greeting:
        return cast(Greeting, json.loads(self.rfile.readline(LIMIT) or "{}"))

    def say(self, **fields: object) -> None:
        self.wfile.write(json.dumps(fields).encode() + b"\n")

    def frame(self, kind: int, payload: bytes) -> None:
        self.wfile.write(struct.pack(">BI", kind, len(payload)) + payload)

    def handle(self) -> None:
        self.connection.settimeout(10)
        endpoint = "%s:%d" % self.connection.getsockname()
        theirs, ours = self.hear().get("nonce", ""), secrets.token_hex(16)

        def proof(side: str) -> str:
            text = "\n".join(["purser product 1", side, endpoint, theirs, ours])
            return hmac.new(TOKEN.encode(), text.encode(), "sha256").hexdigest()

        self.say(nonce=ours, proof=proof("product"))
        greeting = self.hear()
        if not hmac.compare_digest(greeting.get("proof", "").encode(), proof("daemon").encode()):
            return  # a stranger, or a daemon that only wanted to know that we are alive
        self.connection.settimeout(None)
        call = greeting["call"]
        if "interact" not in call["caps"]:
            self.say(needs=["interact"])
            return
        self.say(accept=True)
        while len(header := self.rfile.read(5)) == 5:
            kind, length = struct.unpack(">BI", header)
            payload = self.rfile.read(length)
            if kind == DATA:
                self.frame(DATA, f"{payload.decode().upper()}, {call['principal']['name']}!".encode())
            elif kind == EOF:
                self.frame(END, b'{"code":"closed","message":"that is all"}')


def main() -> None:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    folder = os.path.join(os.environ.get("PURSER_HOME") or os.path.join(state, "purser"), "products")
    receipt = os.path.join(folder, "shout.json")
    os.umask(0o077)
    os.makedirs(folder, exist_ok=True)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Caller) as server:
        server.daemon_threads = True
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
            json.dump({"format": 1, "kinds": ["shout"], "endpoint": "%s:%d" % server.socket.getsockname(), "token": TOKEN}, draft)
        os.replace(draft.name, receipt)
        try:
            print("serving shout:*", flush=True)
            server.serve_forever()
        except KeyboardInterrupt:
            pass
        finally:
            os.remove(receipt)


if __name__ == "__main__":
    main()
