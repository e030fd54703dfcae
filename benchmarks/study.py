"""Runs the study of docs/studies.md, as it is written there, on your observations.

python benchmarks/study.py --segments FILE.npz --data VIDVRD
"""

import contextlib
import re
import tempfile
from pathlib import Path

import common

from jaxvrd.core.cache import keep_compiled_code


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--segments", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    keep_compiled_code()
    blocks = re.findall(r"```python\n(.*?)```", (common.ROOT / "docs/studies.md").read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "segments.npz").symlink_to(options.segments.resolve())
        Path(folder, "vidvrd").symlink_to(options.data.resolve())
        with contextlib.chdir(folder):
            exec("\n".join(blocks), {})


if __name__ == "__main__":
    main()
