"""Whatever happens to the inputs, a results folder ends as a fresh one would."""

import os
import random
import shutil
from contextlib import contextmanager
from itertools import count

import pytest

import jaxvrd
from jaxvrd.formats.files import file_digest
from tests.helpers import load
from tests.results.painted import paint

NAMES = ("a.png", "b.png", "c.png", "x/a.png", "x/B.png", "x/d.png")  # few, so that they often collide
CHANGES = ("add", "add", "move", "move", "copy", "edit", "break", "delete")
SEEDS = range(int(os.environ.get("JAXVRD_TEST_SEEDS", "3")))


def change(photos, rng, shades):
    present = sorted(photos.rglob("*.png"))
    kind = rng.choice(CHANGES) if present else "add"
    target = photos / rng.choice(NAMES)
    chosen = rng.choice(present or [target])
    if kind == "add":
        paint(target, next(shades))
    elif kind == "edit":
        paint(chosen, next(shades))
    elif kind == "move":
        chosen.replace(target)
    elif kind == "copy":
        target.write_bytes(chosen.read_bytes())
    elif kind == "break":
        chosen.write_bytes(b"broken")
    else:
        chosen.unlink()


@contextmanager
def killed(folder, renames):
    """Leaves the folder as it was just before some rename. A kill would leave it so, with no cleaning up."""
    snapshot, calls = folder.with_name("snapshot"), count()

    def watched(rename):
        def call(*paths, **options):
            if next(calls) == renames:
                shutil.copytree(folder, snapshot)
            return rename(*paths, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "rename", watched(os.rename))
        patch.setattr(os, "replace", watched(os.replace))
        yield
    if snapshot.exists():
        shutil.rmtree(folder)
        snapshot.rename(folder)


def results(folder):
    """The content of each result, by its input's path."""
    files = [load(path) for path in folder.glob("*.relations.json")]
    by_path = {os.path.normpath(folder / file["source"]): file["origin"]["content"] for file in files}
    assert len(by_path) == len(files)
    return by_path


def rows(folder):
    return jaxvrd.search(folder, min_score=0) if results(folder) else []


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_search_equals_that_of_a_fresh_folder(seed, run, tmp_path):
    photos, out, rng, shades = tmp_path / "photos", tmp_path / "out", random.Random(seed), count()
    (photos / "x").mkdir(parents=True)
    paint(photos / "always.jpg", 250)

    def detect(folder):
        broken = any(path.read_bytes() == b"broken" for path in photos.rglob("*.png"))
        return run(photos, "--folders", "photos", out=folder, status=2 if broken else 0)

    for turn in range(6):
        for _ in range(rng.randint(1, 4)):
            change(photos, rng, shades)
        was_killed = rng.random() < 0.5
        if was_killed:
            with killed(out, rng.randrange(12)):
                detect(out)
            for _ in range(rng.randint(0, 2)):
                change(photos, rng, shades)
        before, rows_before = results(out), rows(out)
        worked_on = detect(out).seen
        fresh = tmp_path / f"fresh{turn}"
        detect(fresh)

        # The rule: a result stays after its input is deleted, until another input has its path or its content.
        present = {str(path): file_digest(path) for path in photos.rglob("*.*")}
        kept = {path for path, content in before.items() if path not in present and content not in present.values()}
        assert [row for row in rows(out) if row.source not in kept] == rows(fresh)
        assert [row for row in rows(out) if row.source in kept] == [row for row in rows_before if row.source in kept]
        # No picture lacks its result. A kept result may lack its pictures, if a kill came before they were written.
        for pictures in (list(out.glob("*.jpg")), list(out.glob("report_files/*"))):
            assert len(pictures) >= len(results(fresh))
            assert all((out / picture.with_suffix(".json").name).exists() for picture in pictures)
        if not was_killed:
            assert len(worked_on) == len(set(results(fresh).values()) - set(before.values()))
