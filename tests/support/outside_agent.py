"""A loopback A2A agent whose every reply a test writes."""

from tests.support.scripted_model import Raw, ScriptedModel


def a2a_task(state, *parts, said=None):
    status = {"state": f"TASK_STATE_{state}"}
    if said:
        status["message"] = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": said}]}
    artifacts = [{"artifactId": "a", "parts": parts}] if parts else []
    return {"id": "t", "contextId": "c", "status": status, "artifacts": artifacts}


class OutsideAgent(ScriptedModel):
    """`script(message)` returns text, an `a2a_task` or a Raw. `requests` holds the messages."""

    later = None  # the task, when it is asked for again
    is_down = False

    def entry(self, **fields):
        url = f"http://127.0.0.1:{self.port}"
        return {"name": "mine", "protocol": "a2a", "base_url": url, **fields}

    def _respond(self, method, request):
        if self.is_down:
            return Raw(404, "No such service")
        if method == "GET":
            # As many do, it names an address at which nobody reaches it.
            way = {"url": "http://127.0.0.1:0/rpc", "protocolBinding": "JSONRPC"}
            return Raw(200, {"supportedInterfaces": [way | {"protocolVersion": "1.0"}]})
        if self.api_key and request.headers.get("authorization") != f"Bearer {self.api_key}":
            return Raw(401, "Who are you?")
        if request.body["method"] == "GetTask":
            missing = {"error": {"code": -32001, "message": "Task not found"}}
            outcome = {"result": self.later} if self.later else missing
        else:
            self.requests.append(message := request.body["params"]["message"])
            if isinstance(reply := self.script(message), Raw):
                return reply
            task = a2a_task("COMPLETED", {"text": reply}) if isinstance(reply, str) else reply
            outcome = {"result": {"task": task}}
        return Raw(200, {"jsonrpc": "2.0", "id": request.body["id"], **outcome})
