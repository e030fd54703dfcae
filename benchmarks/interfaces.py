"""Times every command and public function on a small and a large real input, cold and warm, with peak memory.

    python benchmarks/interfaces.py --data DIR [--only REGEX] [--sizes small large] [--baseline CHECKOUT] [--once]

Every case has a process of its own. A command is cold with a cache that holds only the downloaded networks, and warm
in its second run. A function is cold in its first call, and warm in its second. workloads.py names the inputs in DIR.
With --baseline, each command also runs in another checkout, and the ratio is that one's time over this one's.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path

import common
from workloads import CALLS, COMMANDS, Inputs

from jaxvrd.core.cache import cache_folder


def time_command(name, inputs, checkout, cache, once):
    """The seconds cold and warm, and the last run's memory."""
    (cache / "models").symlink_to(cache_folder("models"))
    with redirect_stdout(sys.stderr):
        arguments = name.split()[0], *COMMANDS[name](inputs)
    runs = []
    for _ in range(1 if once else 2):
        with tempfile.TemporaryDirectory() as empty, chdir(empty):
            runs.append(common.child("-m", "jaxvrd", *arguments, PYTHONPATH=str(checkout), JAXVRD_CACHE=str(cache)))
    return runs[0][0], math.nan if once else runs[1][0], runs[-1][1]


def command_row(name, inputs, baseline, once):
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        row = time_command(name, inputs, common.ROOT, Path(ours), once)
        try:
            before = time_command(name, inputs, baseline, Path(theirs), once) if baseline else None
        except subprocess.CalledProcessError:  # it may lack the command
            before = None
    return [*row, *((before[0] / row[0], before[1] / row[1]) if before else ())]


def call_row(name, inputs):
    with tempfile.TemporaryDirectory() as empty, chdir(empty):
        options = "--data", inputs.data, "--sizes", inputs.choose("small", "large"), "--call", name, inputs.folder
        _, memory = common.child(common.ROOT / "benchmarks/interfaces.py", *options)
        return [*json.loads(Path("seconds.json").read_text()), memory]


def time_call(name, inputs):
    call = partial(*CALLS[name](inputs))
    Path("seconds.json").write_text(json.dumps([common.seconds(call) for _ in range(2)]))


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--only", default="", help="a pattern for the rows' names, such as `jaxvrd detect`")
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=["small", "large"])
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve())
    parser.add_argument("--once", action="store_true", help="run the commands only cold")
    parser.add_argument("--call", nargs=2, metavar=("NAME", "FOLDER"), help="how a case's own process is started")
    options = parser.parse_args()
    if options.call:
        return time_call(options.call[0], Inputs(options.data, options.sizes == ["large"], Path(options.call[1])))
    cases = {
        f"jaxvrd {name}": partial(command_row, name, baseline=options.baseline, once=options.once) for name in COMMANDS
    }
    cases |= {name: partial(call_row, name) for name in CALLS}
    print(common.machine())
    print("| | Input | Cold (s) | Warm (s) | Memory (GB) |" + " Cold ratio | Warm ratio |" * bool(options.baseline))
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            for name in filter(re.compile(options.only).search, cases):
                row = cases[name](inputs=Inputs(options.data, size == "large", Path(folder)))
                print(f"| {name} | {size} | " + " | ".join(f"{value:.3g}" for value in row) + " |", flush=True)
    return None


if __name__ == "__main__":
    main()
