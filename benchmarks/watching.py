"""How late `watch` is on a source that is too fast, and what `serve` adds to a call. All of it runs on loopback.

    python benchmarks/watching.py VIDEO PICTURE... [--speed 4] [--seconds 60]

FFmpeg serves the video in a loop, so it needs the `ffmpeg` command, and the `serve` extra.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common
import numpy as np
import requests

from jaxvrd import RelationDetector
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.formats.cameras import connections
from jaxvrd.inference.video_reader import Live

NAMES = {"classes": ["person", "helmet"], "predicates": ["wear"]}
CLIENTS = 8


def megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def too_fast(detector, video, speed, seconds):
    """The delay is from when a segment's last frame was sent to when that segment has been judged."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}/1"
    sending = ["-readrate", str(speed), "-stream_loop", "-1", "-i", video, "-an", "-c", "copy", "-f", "mpegts"]
    stop, rows = threading.Event(), []
    with subprocess.Popen(["ffmpeg", "-v", "quiet", "-nostdin", *sending, "-listen", "1", url]) as server:
        time.sleep(2)
        start = time.monotonic()
        threading.Timer(seconds, stop.set).start()
        for connection in connections(url, stop):
            one_pass = detector.video_pass(connection, None, Live(stop))
            for ticks, steps in one_pass:
                for step in steps:
                    one_pass.reader.log.forget_past()
                    rows.append((time.monotonic() - start - ticks.second(step.end) / speed, megabytes()))
        server.kill()
    for number, third in enumerate(np.array_split(np.array(rows), 3), 1):
        delays, memory = third.T
        print(f"Third {number}: delay {np.median(delays):.1f} s, at most {delays.max():.1f}; {memory.max():.0f} MB")


def serving(detector, pictures):
    bodies = [picture.read_bytes() for picture in pictures]
    with subprocess.Popen([sys.executable, "-m", "jaxvrd", "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        url = server.stdout.readline().split()[-1].decode()
        names = {kind: ",".join(listed) for kind, listed in NAMES.items()}

        def ask(body):
            return requests.post(f"{url}detect", body, params=names, proxies={"http": ""}).json()

        alone = list(map(ask, bodies))
        for body in bodies:
            detector(body)
        direct = common.seconds(lambda: [detector(body).to_dict() and None for body in bodies], 2) / len(bodies)
        served = common.seconds(lambda: [ask(body) and None for body in bodies], 2) / len(bodies)
        start, jobs = time.perf_counter(), [number % len(bodies) for number in range(CLIENTS)]
        with ThreadPoolExecutor(CLIENTS) as clients:
            answers = list(clients.map(ask, [bodies[job] for job in jobs]))
        together = (time.perf_counter() - start) / CLIENTS
        server.terminate()
    print(f"A picture: {direct:.2f} s from Python, {served:.2f} s served ({served / direct:.2f} times)")
    print(f"{CLIENTS} clients: {together:.2f} s a picture; same answers: {answers == [alone[job] for job in jobs]}")


def main():
    parser = common.parser(__doc__)
    parser.add_argument("video")
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--speed", type=float, default=4)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    keep_compiled_code()
    detector = RelationDetector(**NAMES)
    serving(detector, options.pictures)
    too_fast(detector, options.video, options.speed, options.seconds)


if __name__ == "__main__":
    main()
