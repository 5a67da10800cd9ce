"""Timing. It needs the standard library alone, so it adds nothing to the imports of a timed process."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def timed(work: Callable[[], Any], seconds: float = 3.0) -> tuple[float, Any]:
    """The shortest of up to five runs, fewer once they add up to ``seconds``; and the answer."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < seconds:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    return timed(work, 1e-9)


def fresh(python: str, module: str, *arguments: str) -> tuple[float, Any]:
    """Run a module that ends in `report`: the process's time without the report's, and what it reported."""
    command = [python, "-W", "ignore", "-m", module, *arguments]
    root = Path(__file__).parents[1]
    seconds, done = once(lambda: subprocess.run(command, cwd=root, capture_output=True, text=True))
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    spent, found = json.loads(done.stdout.splitlines()[-1])
    return seconds - spent, found


def report(measure: Callable[[], Any]) -> None:
    """Once a process has done its job it is warm, so it can time further calls for `fresh`."""
    print("\n" + json.dumps(once(measure)))


def other_python(variable: str) -> str | None:
    """The interpreter of a peer that has an environment of its own, if there is one."""
    return str(Path(os.environ[variable]).absolute()) if os.environ.get(variable) else None


def chosen(methods: Iterable[str]) -> list[str]:
    """All, or those in $WHYSO_METHODS."""
    return [name for name in methods if name in (os.environ.get("WHYSO_METHODS", "").split() or [name])]


def beside(ours: float, peers: dict[str, float]) -> list[str]:
    """Three cells of a table: whyso's time, the fastest peer with its time, and the ratio, bold below 1."""
    if not peers:
        return [_duration(ours), "none", ""]
    peer = min(peers, key=peers.__getitem__)
    ratio = peers[peer] / ours
    text = f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 1 else f"**{ratio:.2f}x**"
    return [_duration(ours), f"{peer}, {_duration(peers[peer])}", text]


def _duration(seconds: float) -> str:
    number, unit = (seconds * 1e3, "ms") if seconds < 1 else (seconds, "s")
    return f"{number:.{int(number < 10)}f} {unit}"


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
