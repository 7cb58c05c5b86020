"""A real ComfyUI server with the pack installed, and a client for its HTTP API."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import aiohttp
import requests

from .boot import HOST, PACK

Graph = dict[str, dict[str, Any]]


class JobError(Exception):
    """The server refused a job, or the job failed or was cancelled."""


def install(base: Path, demo: bool = True) -> None:
    """Lay out a ComfyUI base directory. The demo's loader is a pack of its own, so users never get it."""
    for folder in ("input", "models/controlnet", "models/checkpoints", "models/vae"):
        (base / folder).mkdir(parents=True, exist_ok=True)
    packs = base / "custom_nodes"
    shutil.rmtree(packs / "reins", ignore_errors=True)
    left_out = shutil.ignore_patterns(".*", "__pycache__", "tests", "output", "node_modules")
    shutil.copytree(PACK, packs / "reins", ignore=left_out)
    if demo:
        shutil.copy(PACK / "demo" / "entry.py", packs / "reins_demo.py")
        for path in (PACK / "demo" / "weights").glob("[ac]*.safetensors"):
            shutil.copy(path, base / "models" / "controlnet" / f"demo_{path.name}")


class Server:
    """A context manager that listens on this machine only. `base` is a directory laid out by `install`."""

    def __init__(self, base: Path, flags: Sequence[str], port: int = 0) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            port = probe.getsockname()[1]
        self.base, self.url, self.log = base, f"http://127.0.0.1:{port}", base / "server.log"
        self.command = [sys.executable, str(HOST / "main.py"), *flags, "--listen", "127.0.0.1", "--port", str(port)]
        self.command += ["--disable-api-nodes", "--base-directory", str(base), "--database-url", "sqlite:///:memory:"]
        self.http = requests.Session()
        self.http.trust_env = False  # a proxy cannot reach this machine's loopback

    def __enter__(self) -> "Server":
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.base)
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.get("/system_stats")
                return self
            except requests.ConnectionError:
                time.sleep(0.2)
        self.__exit__()
        raise RuntimeError(f"ComfyUI did not start:\n{self.log.read_text(errors='replace')[-3000:]}")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def get(self, path: str) -> Any:
        return self.http.get(self.url + path, timeout=120).json()

    def post(self, path: str, body: dict[str, Any]) -> requests.Response:
        return self.http.post(self.url + path, json=body, timeout=120)

    def upload(self, picture: Path) -> str:
        """Send a picture, and return the name that LoadImage takes."""
        files = {"image": (picture.name, picture.read_bytes())}
        return self.http.post(self.url + "/upload/image", files=files, timeout=120).json()["name"]

    def file(self, output: dict[str, str]) -> Path:
        """Where an entry of a job's outputs lies."""
        return self.base / output["type"] / output["subfolder"] / output["filename"]

    def run(self, graph: Graph, watch: Callable[[str, dict[str, Any]], object] = lambda *_: None) -> dict[str, Any]:
        """Queue a graph and return its outputs by node. `watch` sees each of the server's messages."""
        return asyncio.run(self._run(graph, watch))

    async def _run(self, graph: Graph, watch: Callable[[str, dict[str, Any]], object]) -> dict[str, Any]:
        client = uuid.uuid4().hex
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{self.url}/ws?clientId={client}") as events:
            queued = self.post("/prompt", {"prompt": graph, "client_id": client}).json()
            if "error" in queued or queued["node_errors"]:
                errors = [error for node in queued["node_errors"].values() for error in node["errors"]]
                raise JobError("; ".join(f"{e['message']}: {e['details']}" for e in errors or [queued["error"]]))
            job, failure = queued["prompt_id"], None
            async for message in events:
                if message.type != aiohttp.WSMsgType.TEXT:
                    continue
                event = json.loads(message.data)
                kind, data = event["type"], event["data"]
                watch(kind, data)
                if kind in ("execution_error", "execution_interrupted"):
                    failure = data.get("exception_message", "Cancelled.").strip()
                if kind == "executing" and data.get("prompt_id") == job and data["node"] is None:
                    if failure is not None:
                        raise JobError(failure)
                    return self.get(f"/history/{job}")[job]["outputs"]
        raise JobError(f"ComfyUI stopped during the job. Its log is {self.log}.")


def node(class_type: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs}
