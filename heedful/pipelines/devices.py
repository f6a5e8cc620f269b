"""Choosing a device, and borrowing torch's global state for the length of a job."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from heedful.errors import UserError

MAX_DEFAULT_THREADS = 4
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
MOST_KEPT, LARGEST_KEPT = 128 << 20, 32 << 20


def choose_device(name: str) -> torch.device:
    """`auto` is a GPU where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"'{name}' is not a device. Give auto, cpu, cuda or cuda:N.") from None
    if device.type != "cpu" and (device.type != "cuda" or (device.index or 0) >= torch.cuda.device_count()):
        raise UserError(f"torch finds no device '{name}' on this machine. Give --device cpu.")
    if device.type == "cuda":
        # cuDNN's default of ten bits would put validation and scores further from the CPU's than is promised.
        torch.backends.cudnn.allow_tf32 = False
    return device


@contextmanager
def reporting_exhaustion() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise UserError("Training ran out of memory. Lower --set batch_size, width or window.") from None


def default_threads() -> int:
    """Threads that wait for a busy core are several times slower than one thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(MAX_DEFAULT_THREADS, cores // 2))


@contextmanager
def cpu_threads(threads: int | None = None) -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    before, threads = torch.get_num_threads(), threads or default_threads()
    try:
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Adam's moments for a rare code decay into denormal numbers, which some processors handle very slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def keep_freed_memory() -> None:
    """glibc would hand a step's tensors back to the system, and the next step would wait for them to be cleared."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((M_MMAP_THRESHOLD, LARGEST_KEPT), (M_TRIM_THRESHOLD, MOST_KEPT)):
            ctypes.CDLL(None).mallopt(option, size)
