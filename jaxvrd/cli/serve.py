"""Keep the networks warm, answer POST /detect, and show a results folder with a page to try files on.

examples:
  jaxvrd serve
  jaxvrd serve out/ --port 8080
  JAXVRD_TOKEN=a-long-secret jaxvrd serve --host 0.0.0.0
"""

import importlib.util
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.detectors import add_detector_options, make_detector
from jaxvrd.core.errors import require


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="what `detect -o` or `watch -o` wrote")
    parser.add_argument(
        "--host", default="127.0.0.1", help="(default: 127.0.0.1); any other than loopback needs JAXVRD_TOKEN set"
    )
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="(default: 8000); 0 takes a free one")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a further name by which clients reach it"
    )
    add_detector_options(parser)


def run(options: Namespace) -> None:
    is_installed = all(map(importlib.util.find_spec, ("fastapi", "uvicorn")))
    require(is_installed, "The server is an extra. Install it with: pip install 'jaxvrd[serve]'")
    from jaxvrd.serving.access import Access
    from jaxvrd.serving.server import serve

    access = Access(options.host, os.environ.get("JAXVRD_TOKEN", ""), options.allow_host)
    serve(make_detector(options), options.folder, access, options.port)
