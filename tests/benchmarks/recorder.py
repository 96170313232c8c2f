"""Stands before a real model at temperature 0, and asks it no question twice."""

import json
import threading
from collections import defaultdict

import httpx2

from evomesh.text import sha256_hex
from tests.support.scripted_model import Raw


class Recorder:
    """A script for ScriptedModel. A repeated call is billed as it was the first time."""

    def __init__(self, url, file):
        self._http = httpx2.Client(base_url=url, timeout=1200, trust_env=False)
        self._file, self._writing = file, threading.Lock()
        self._asking = defaultdict(threading.Lock)
        file.touch()
        self._replies = dict(map(json.loads, file.read_text().splitlines()))

    def __call__(self, request):
        key = sha256_hex(json.dumps(request.body, sort_keys=True))
        with self._writing:
            asking = self._asking[key]
        with asking:
            if key not in self._replies:
                response = self._http.post("/chat/completions", json=request.body)
                if not response.is_success:
                    return Raw(response.status_code, response.text)
                self._replies[key] = response.json()
                with self._writing, self._file.open("a") as record:
                    print(json.dumps([key, self._replies[key]]), file=record)
        return Raw(200, self._replies[key])
