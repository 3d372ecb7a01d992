#!/usr/bin/env python3
"""A Purser client written from docs/protocol.md, with only the standard library.

    client.py 'echo hello'    runs that in a new pane, and prints its output and then the pane's screen
"""
import base64
import hashlib
import json
import os
import socket
import struct
import sys
from typing import Iterator, Optional, TypedDict, cast

END, ITEM, INPUT = 1, 2, 16


class Pane(TypedDict):
    id: str


class Executed(TypedDict):
    exit_code: Optional[int]


class ExecPart(TypedDict, total=False):
    output: str
    result: Executed


class Screen(TypedDict):
    lines: list[str]


class Refused(Exception):
    """The daemon's error: its code, then its message."""


def socket_path() -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    home = os.fsencode(os.path.abspath(os.environ.get("PURSER_HOME") or os.path.join(state, "purser")))
    if len(home) > 76:
        return f"/tmp/purser-{os.getuid()}-{hashlib.sha256(home).hexdigest()[:16]}/daemon.sock"
    return os.fsdecode(home) + "/daemon.sock"


class Request:
    """One request: a line out, a line back, and then frames."""

    def __init__(self, op: str, pane: str = "", **args: object) -> None:
        self.conn = socket.socket(socket.AF_UNIX)
        self.conn.connect(socket_path())
        self.conn.sendall(json.dumps({"op": op, "protocol": 1, "pane": pane, "args": args}).encode() + b"\n")
        self.reader = self.conn.makefile("rb")
        reply = json.loads(self.reader.readline())
        if "error" in reply:
            raise Refused(reply["error"]["code"], reply["error"]["message"])
        self.result: object = reply.get("result")

    def write(self, kind: int, payload: bytes) -> None:
        self.conn.sendall(struct.pack(">BI", kind, len(payload)) + payload)

    def items(self) -> Iterator[object]:
        while header := self.reader.read(5):
            kind, length = struct.unpack(">BI", header)
            payload = self.reader.read(length)
            if kind == END:
                error = json.loads(payload)
                raise Refused(error["code"], error["message"])
            if kind == ITEM:
                yield json.loads(payload)


def row_text(row: bytes) -> str:
    """Returns the text of a packed row, without its styles."""
    text, i = b"", 0
    while i < len(row):
        code, i = row[i], i + 1
        if code >= 0x20:
            text += bytes([code])
        elif code <= 0x09:  # a colour
            i += (0, 1, 3)[(code - 1) % 3]
        elif code == 0x0A:  # attributes
            i += 2
        elif code == 0x0B:  # a link, whose length takes one or two bytes
            i += 1 + row[i] if row[i] < 0x80 else 2 + (row[i] & 0x7F | row[i + 1] << 7)
        elif code == 0x0D:  # a cluster's length; its text follows
            i += 1
    return text.decode().rstrip()


def main(command: str) -> int:
    pane = cast(Pane, Request("pane.new", command=["bash", "--norc"], size={"cols": 80, "rows": 10}).result)["id"]
    try:
        text = b"NAME=python"
        sending = Request("pane.send", pane, bytes=len(text), enter=True)
        sending.write(INPUT, text)
        next(sending.items())
        next(Request("pane.wait", pane, until=["idle"]).items())

        code = None
        for part in cast(Iterator[ExecPart], Request("pane.exec", pane, command=command).items()):
            print(part.get("output", ""), end="")
            if "result" in part:
                code = part["result"]["exit_code"]
        for row in cast(Screen, Request("pane.screen", pane).result)["lines"]:
            print("|", row_text(base64.b64decode(row)))
        return 124 if code is None else code
    finally:
        Request("pane.close", pane)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1]))
    except Refused as refusal:
        sys.exit(": ".join(refusal.args))
