"""Follow a camera or a video, and print a line of JSON when a relation or a rule begins to hold, and when it ends.

examples:
  jaxvrd watch rtsp://camera/1 --rules site.toml
  jaxvrd watch 0 --classes person,cup --predicates hold -o out/
  jaxvrd watch yard.mp4 --rules site.toml --webhook https://example.org/alerts
"""

import json
import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from jaxvrd.cli.detectors import add_detector_options, make_detector
from jaxvrd.formats.cameras import camera_name, is_camera
from jaxvrd.inference.alerts import Alert
from jaxvrd.inference.rules import read_rules
from jaxvrd.results.event_log import keeping_alerts
from jaxvrd.results.overview import EVENTS
from jaxvrd.results.slots import as_text
from jaxvrd.results.webhook import Webhook

_SIGNALS = signal.SIGINT, signal.SIGTERM


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a file, a URL that FFmpeg reads, a camera's number, or -")
    parser.add_argument("--rules", metavar="FILE", help="TOML; without it, each likely relation is an event")
    parser.add_argument("--webhook", metavar="URL", help="gets each event too, as a POST")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help=f"gets {EVENTS}, a snapshot of each event, and a report"
    )
    add_detector_options(parser)


def run(options: Namespace) -> int:
    rules = read_rules(options.rules) if options.rules else []
    source = options.source
    name = camera_name(source) if is_camera(source) else as_text(Path(source).name)
    detector = make_detector(options).for_rules(rules)
    stop = threading.Event()
    with ExitStack() as stack:
        webhook = stack.enter_context(closing(Webhook(options.webhook))) if options.webhook else None
        detector.perception.prepare()
        events = stack.enter_context(keeping_alerts(options.output, name)) if options.output else None
        signals = stack.enter_context(_stop_on_signal(stop))
        outputs: list[Callable[[Alert], None]] = [_print]
        if webhook:
            outputs.append(lambda alert: webhook.send(alert.to_dict()))
        if events:
            outputs.append(events.add)
        _deliver(detector.stream(source, rules=rules, stop=stop), outputs, stop)
    return 128 + signals[0] if signals else 0


def _print(alert: Alert) -> None:
    print(json.dumps(alert.to_dict()), flush=True)  # ASCII, whatever the terminal's encoding


def _deliver(alerts: Iterator[Alert], outputs: list[Callable[[Alert], None]], stop: threading.Event) -> None:
    """Sends each alert to every output. If one fails, the video stops, and the others still get each event's end."""
    faults: dict[int, OSError] = {}
    for alert in alerts:
        for number, output in enumerate(outputs):
            try:
                if number not in faults:
                    output(alert)
            except OSError as error:
                faults[number] = error
                stop.set()
    if faults:
        raise next(iter(faults.values()))


@contextmanager
def _stop_on_signal(stop: threading.Event) -> Iterator[list[int]]:
    """Yields the signals received. The first sets `stop`, so that open events get their end. A second acts as usual."""
    received: list[int] = []
    old_handlers = {number: signal.getsignal(number) for number in _SIGNALS}

    def restore() -> None:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)

    def on_signal(number: int, frame: object) -> None:
        received.append(number)
        stop.set()
        restore()

    for number in _SIGNALS:
        signal.signal(number, on_signal)
    try:
        yield received
    finally:
        restore()
