"""A webhook's receiver in a process of its own. It keeps what the standard's library verifies."""

import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from standardwebhooks import Webhook

SECRET = "whsec_" + "dGVzdHMg" * 4


class Receiver:
    def __init__(self, port, file):
        self.url = f"http://127.0.0.1:{port}/results"
        self._command, self._file = [sys.executable, "-P", __file__, str(port), file], file
        file.touch()

    def __enter__(self):
        self._process = subprocess.Popen(self._command)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def kill(self):
        self.__exit__()
        self.__enter__()

    def events(self):
        """Each with its `webhook-id`, repeats included."""
        return [json.loads(line) for line in self._file.read_text().split("\n")[:-1]]

    def results(self):
        return list({event["id"]: event["data"] for event in self.events()}.values())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = Webhook(SECRET).verify(body, dict(self.headers))
        with Path(sys.argv[2]).open("a") as file:
            file.write(json.dumps(event | {"id": self.headers["webhook-id"]}) + "\n")
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), _Handler).serve_forever()
