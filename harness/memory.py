"""The most memory that a process holds while something runs."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil
import torch


@dataclass
class Peak:
    start: int
    bytes: int

    @property
    def added(self) -> int:
        return self.bytes - self.start


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[Peak]:
    """This process's CUDA memory if it uses any; otherwise resident memory, sampled every 5 ms."""
    gc.collect()
    if pid is None and torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        peak = Peak(*[torch.cuda.memory_allocated()] * 2)
        yield peak
        peak.bytes = torch.cuda.max_memory_allocated()
        return
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # or what an earlier job freed would hide this one's growth
    process, done = psutil.Process(pid), threading.Event()
    peak = Peak(*[process.memory_info().rss] * 2)

    def watch() -> None:
        while not done.wait(0.005):
            peak.bytes = max(peak.bytes, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
