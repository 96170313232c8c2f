"""A real OpenAI-compatible HTTP server whose replies a test writes."""

import json
import socket
import sys
import threading
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Raw:
    """A whole HTTP response. A body that is not text or bytes is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict = field(default_factory=dict)  # names in lower case
    path: str = ""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return "\n".join(message["content"] or "" for message in self.messages)

    @property
    def last_user(self):
        return next((m["content"] for m in reversed(self.messages) if m["role"] == "user"), "")

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")

    @property
    def tools(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools", ())}

    @property
    def tool_results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def fields(self):
        return set((self.schema or {}).get("properties", ()))


def completion(content, finish_reason="stop", usage=(10, 5), **message):
    """A chat completion; `usage` is (prompt, completion) tokens, or None to report none."""
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    body = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "choices": [choice]}
    body["model"] = "scripted"
    if usage:
        counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
        body["usage"] = counts | {"total_tokens": sum(usage)}
    return Raw(200, body)


def tool_call(name, /, **arguments):
    """A chat completion that calls one tool."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": "call_0", "type": "function", "function": function}]
    return completion(None, "tool_calls", tool_calls=calls)


def error(status, message, code=None, headers=None):
    """An error in OpenAI's shape."""
    detail = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return Raw(status, {"error": detail}, headers or {})


class ScriptedModel:
    """`script(request)` runs in the request's own thread, and returns text, a dict or a Raw.

    `requests` holds each chat request that reached the script. With `name=None` any model name
    is served. Set `listing` to a function that returns a Raw to script `/v1/models` as well.
    """

    def __init__(self, script, api_key=None, name="scripted", host="127.0.0.1", port=0):
        self.script, self.api_key, self.name = script, api_key, name
        self.listing = lambda: Raw(200, {"object": "list", "data": [{"id": self.name or "any"}]})
        self.props = None  # what llama.cpp says of itself
        self.requests = []
        self._server = _Server((host, port), self._respond)
        self.port = self._server.server_address[1]
        self.url = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def _respond(self, method, request):
        route = (method, urlsplit(request.path).path)
        if route == ("POST", "/v1/embeddings"):
            return _embeddings(request.body["input"])
        if route == ("GET", "/props") and self.props:
            return Raw(200, self.props)
        if route not in (("GET", "/v1/models"), ("POST", "/v1/chat/completions")):
            return Raw(404, "404 page not found")
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.api_key and key != self.api_key:
            return error(401, f"Incorrect API key provided: {key}.", "invalid_api_key")
        if method == "GET":
            return self.listing()
        if self.name and request.model != self.name:
            return error(404, f"The model `{request.model}` does not exist.", "model_not_found")
        self.requests.append(request)
        reply = self.script(request)
        if isinstance(reply, Raw):
            return reply
        content = reply if isinstance(reply, str) else json.dumps(reply)
        return completion(content, usage=(len(request.text) // 4 + 1, len(content) // 4 + 1))


def _embeddings(texts):
    """Counts of words, hashed into 64 places."""
    counts = [Counter(zlib.crc32(word.encode()) % 64 for word in text.split()) for text in texts]
    rows = [{"index": n, "embedding": [c[i] for i in range(64)]} for n, c in enumerate(counts)]
    return Raw(200, {"data": rows})


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, address, respond):
        super().__init__(address, _Handler)
        self.respond = respond
        self.connections = set()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def stop(self):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # it wakes the loop, which then need not poll
        self.shutdown()
        self.server_close()
        # A stopped model must not go on answering over kept-alive connections.
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(json.loads(sent or "{}"), headers, self.path)
        self._send(self.server.respond(self.command, request))

    def do_GET(self):
        self.do_POST()

    def _send(self, raw):
        is_json = not isinstance(raw.body, str | bytes)
        body = json.dumps(raw.body) if is_json else raw.body
        body = body.encode() if isinstance(body, str) else body
        kind = "application/json" if is_json else "text/plain"
        usual = {"Content-Type": kind, "Content-Length": len(body)}
        self.send_response(raw.status)
        for name, value in (usual | (raw.headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
