"""What the launcher tells the workers."""

import ipaddress
import os

API_KEY = "HEEDFUL_API_KEY"
DEVICE = "HEEDFUL_DEVICE"
MAX_PENDING = "HEEDFUL_MAX_PENDING"
MODELS = "HEEDFUL_SERVED_MODELS"
SUPERVISOR = "HEEDFUL_SUPERVISOR_PID"
WORKERS = "HEEDFUL_WORKERS"


def api_key() -> str | None:
    return os.environ.get(API_KEY, "").strip() or None


def n_workers() -> int:
    return int(os.environ.get(WORKERS, "1"))


def is_supervisor() -> bool:
    return os.environ.get(SUPERVISOR) == str(os.getpid())


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
