"""A pack for `bench nodes` alone. It stamps the server's messages, which can wait milliseconds to be sent."""

from time import perf_counter
from typing import Any

from server import PromptServer

NODE_CLASS_MAPPINGS: dict[str, type] = {}
send = PromptServer.instance.send_sync


def stamped(event: str, data: Any, client: str | None = None) -> None:
    send(event, data | {"made": perf_counter()} if event == "executing" else data, client)


PromptServer.instance.send_sync = stamped
