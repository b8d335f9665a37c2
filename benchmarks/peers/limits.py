"""Throughput under a server's limits, and memory in a run of 100,000 samples.

python benchmarks/peers/limits.py [rate | memory]
"""

import sys
import tempfile

from measuring import BENCH, loopback_server, measure, photos
from platformdirs import user_cache_path

CACHE = user_cache_path("dialmark") / "benchmarks"
LIMITS = {
    "50 a second, bursts of 50, instant": {"rate": 50, "burst": 50},
    "50 a second, bursts of 5, replies after 1 s": {"rate": 50, "burst": 5, "delay": 1},
    "10 a second, bursts of 2, replies after 0.05 s": {"rate": 10, "burst": 2, "delay": 0.05},
    "8 at a time, replies after 0.2 s": {"slots": 8, "delay": 0.2},
    "1 at a time and a queue, 0.2 s each": {"slots": 1, "delay": 0.2, "queues": True},
    "4 at a time and a queue, 0.2 s each": {"slots": 4, "delay": 0.2, "queues": True},
}


def run(url, dataset, *more):
    with tempfile.TemporaryDirectory() as out:
        model = f"endpoint:m@{url}/v1"
        return measure([BENCH, "run", "--models", model, "--dataset", dataset, "--out", out, *more])


def rate(url, reset):
    dataset = photos(CACHE / "tiny", 1500, (64, 64), 75)
    print("| The server's limit | Share of it reached | Calls turned away | Most in flight |")
    print("|---|--:|--:|--:|")
    for name, limit in LIMITS.items():
        per_second = limit.get("rate") or limit["slots"] / limit["delay"]
        reset(**limit)
        run(url, dataset, "--limit", int(per_second * 30))
        counts = reset()
        # The time that a client which knew the limit would take.
        best = (counts["answered"] - limit.get("burst", 0)) / per_second
        best += limit.get("delay", 0) if "rate" in limit else 0
        rejected = counts.get("rejected", 0) / (counts.get("rejected", 0) + counts["answered"])
        share, most = best / counts["seconds"], counts["most_in_flight"]
        print(f"| {name} | {share:.0%} | {rejected:.0%} | {most} |", flush=True)


def memory(url, reset):
    reset()
    done = run(url, photos(CACHE / "many", 100_000, (64, 64), 75))
    print(f"100,000 samples: {done.seconds:.0f} s, {done.megabytes:.0f} MB")


if __name__ == "__main__":
    with loopback_server() as server:
        for name in sys.argv[1:] or ("rate", "memory"):
            {"rate": rate, "memory": memory}[name](*server)
