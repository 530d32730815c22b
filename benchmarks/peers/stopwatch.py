"""What both sides share: timing a call, and answering the driver in a line of JSON."""

import json
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any


def seconds_per_call(work: Callable[[int], object], calls: int, warm_up: int) -> float:
    """The median. `work` is given the number of the call."""
    times = []
    for number in range(warm_up + calls):
        began = time.perf_counter()
        work(number)
        times.append(time.perf_counter() - began)
    return median(times[warm_up:])


def serve(functions: dict[str, Any]) -> None:
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    print("\n" + json.dumps(functions[name](**arguments)))
