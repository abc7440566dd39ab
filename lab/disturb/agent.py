"""An agent that can be killed, or cancel its call, from another thread."""

import json
import threading
from typing import Any

from bench.client import Gone
from bench.hub import Hub
from disturb.facts import Facts

Result = dict[str, Any]
# Far beyond any call's own timeout.
PATIENCE = 90


class Agent:
    def __init__(self, name: str, hub: Hub, facts: Facts) -> None:
        self.name, self.hub, self.facts = name, hub, facts
        self.client = hub.client(PATIENCE)
        self.results: list[Result] = []
        self.lock = threading.Lock()

    def call(self, tool: str, **arguments: Any) -> Result:
        self.facts.note(self.name, f"{tool} {json.dumps(arguments)}")
        try:
            with self.lock:
                self.client.start(tool, **arguments)
            answer = self.client.response()
            # The empty answer is that to the ping of `cancel`.
            result: Result = json.loads(answer["content"][0]["text"]) if answer else no_result("cancelled")
        except Gone:
            result = no_result("agent_gone")
        self.facts.note(self.name, f"-> {json.dumps(result)}")
        self.results.append(result)
        return result

    def cancel(self) -> None:
        """A cancelled call gets no answer, so a ping ends the wait for one."""
        with self.lock:
            self.client.send({"method": "notifications/cancelled", "params": {"requestId": self.client.last_id}})
            self.client.request("ping", {})

    def restart(self) -> None:
        self.close()
        self.client = self.hub.client(PATIENCE)

    def close(self) -> None:
        self.client.__exit__()


def no_result(code: str) -> Result:
    return {"status": "error", "code": code}
