"""Stands before a real model at temperature 0, and asks it no question twice."""

import json
import threading

import httpx2

from evomesh.text import sha256_hex
from tests.support.scripted_model import Raw


class Recorder:
    """A script for ScriptedModel. A repeated call is billed as it was the first time."""

    def __init__(self, url, file):
        self._http = httpx2.Client(base_url=url, timeout=600, trust_env=False)
        self._file, self._lock = file, threading.Lock()
        file.touch()

    def __call__(self, request):
        key = sha256_hex(json.dumps(request.body, sort_keys=True))
        with self._lock:
            replies = dict(map(json.loads, self._file.read_text().splitlines()))
            if key in replies:
                return Raw(200, replies[key])
            response = self._http.post("/chat/completions", json=request.body)
            if response.is_success:
                with self._file.open("a") as record:
                    print(json.dumps([key, response.json()]), file=record)
            return Raw(response.status_code, response.text)
