from jaxvrd.datasets.videos import open_videos
from tests.formats.test_video_files import annotation
from tests.helpers import save


def test_a_prepared_video_keeps_its_size_and_what_was_left_out(cli, tmp_path):
    content = annotation((0, "chase", 1, 0, 15), (0, "watch", 1, 20, 30)) | {"width": 160, "height": 96}
    save(tmp_path / "data/test/a.json", content)
    assert open_videos("vidvrd", tmp_path / "data").split("test")["a"].size == (160, 96)
    guesses = save(tmp_path / "guesses.json", {"a": []})
    run = cli("evaluate", "--predictions", guesses, "--dataset", "vidvrd", "--data", tmp_path / "data")
    assert "has no box: 1." in run.err
