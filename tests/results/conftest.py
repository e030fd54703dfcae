import pytest

from tests.results import painted


@pytest.fixture
def run(cli, tmp_path):
    """Runs `detect` on painted pictures. What it returns also has `seen`: the shades that were worked on."""

    def detect(*arguments, out=tmp_path / "out", status=0):
        painted.seen.clear()
        printed = cli("detect", *arguments, *painted.DETECTOR, "--set", "top=5", "-o", out, status=status)
        printed.seen = list(painted.seen)
        return printed

    return detect
