import pytest
from PIL import Image

from jaxvrd import InputError
from jaxvrd.formats.mot import read_mot
from jaxvrd.formats.vidvrd import read_tracks
from tests.helpers import load


def mot_lines():
    return [f"{frame},-1,{10 + frame},20.5,40,80,0.9,-1,-1,-1" for frame in range(1, 9)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda lines: "\n".join(lines),
        lambda lines: "\ufeff" + "\r\n".join(lines) + "\r\n\r\n",
        lambda lines: "\n\n".join(["frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z", *reversed(lines)]),
        lambda lines: "\n".join(lines).replace(",", ", "),
        lambda lines: "\n".join(";".join(line.split(",")[6::-1]) for line in ["frame,id,x,y,w,h,conf", *lines]),
        lambda lines: "\n".join(lines).replace(",", "  "),
        lambda lines: "\n".join(lines).replace(",", ";").replace(".", ","),
        lambda lines: "\n".join(["Yard, camera 2", "", "frame,id,x,y,w,h,conf", *lines]),
        lambda lines: "\n".join([*lines, "9,-1,19,20.5,40,8"]),
        lambda lines: "\n".join([*lines, "9,,,,,,,,,", "10,nan,nan,nan,nan,nan,nan,-1,-1,-1"]),
    ],
)
def test_mot_text_as_people_save_it(saved, cli, tmp_path):
    (tmp_path / "det.txt").write_bytes(saved(mot_lines()).encode())
    cli("track", tmp_path / "det.txt", "-o", tmp_path / "out.txt")
    wanted = [f"{frame},1,{10 + frame}.00,20.50,40.00,80.00,0.9000,-1,-1,-1" for frame in range(1, 9)]
    assert (tmp_path / "out.txt").read_text().splitlines() == wanted
    cli("track", tmp_path / "det.txt", "-o", tmp_path / "out.json")
    assert read_tracks(tmp_path / "out.json")["det"][0].boxes[0].tolist() == [11, 20.5, 50, 99.5]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-1,-1,1,2,3,4,1", "from 0 or 1"),
        ("1,-1,nan,2,3,4,1", "its x is 'nan'"),
        ("1,-1,5", "3 columns"),
        ('1,-1,"1,011.5",20,40,80,0.9', "thousands"),
        ('1,-1,"10,5",20,40,80,0.9', "decimal points"),
        ("1,-1,10,20,,80,0.9", "its w is ''"),
        pytest.param("1,-1," + "9" * 200_000, "not a row of a table", id="endless"),
        ("My detections", "remove a title"),
        ("frame,id,cx,cy,w,h,score", "bb_left, left"),
        ("9999999999,-1,1,2,3,4,1", "limit"),
    ],
)
def test_bad_mot_text_is_named(line, cause, cli, tmp_path):
    (tmp_path / "det.txt").write_text("\n".join([line, *mot_lines()]))
    error = cli("track", tmp_path / "det.txt", "-o", tmp_path / "out.txt", status=2).err
    assert cause in error
    assert "det.txt: line 1" in error


@pytest.fixture
def tracked(cli, tmp_path):
    """Tracks ten frames of lines, where {frame} counts from 1."""

    def run(*lines, header="", options=(), frames=range(1, 11)):
        text = "\n".join(line.format(frame=frame) for frame in frames for line in lines)
        (tmp_path / "det.txt").write_text(f"{header}\n{text}")
        said = cli("track", tmp_path / "det.txt", "-o", tmp_path / "out.json", *options).err
        return read_tracks(tmp_path / "out.json")["det"], said

    return run


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("frame_idx,track_id,class_id,x,y,w,h,conf", "{frame},1,2,300,200,50,120,0.9"),
        ("frame,id,x_min,y_min,x_max,y_max,confidence", "{frame},1,300,200,350,320,0.9"),
        (",frame,id,x,y,w,h,score", "7,{frame},1,300,200,50,120,0.9"),
        ("frame,width,height,xmin,ymin,xmax,ymax", "{frame},1920,1080,300,200,350,320"),
        ("Height,Width,Top,Left,Frame Number,Note", "120,50,200,300,{frame},fine"),
    ],
)
def test_a_header_is_read_by_its_names(header, line, tracked):
    (track,), _ = tracked(line, header=header)
    assert (track.begin, track.end, track.boxes[0].tolist()) == (0, 10, [300, 200, 349, 319])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["{frame},1,300,200,50,120,1,1,1.0", "{frame},2,600,200,200,100,0,3,1.0"], "10 rows flagged 0"),
        (["{frame},-1,300,200,50,120,0.9", "{frame},-1,600,200,50,0,0.9"], "10 rows with an empty box"),
        (["{frame},-1,300,200,50,120,1.4", "{frame},-1,600,200,50,120,-0.3{frame}"], "logits"),
        (["{frame},-1,300,200,50,120,90", "{frame},-1,600,200,50,120,2"], "percentages"),
    ],
)
def test_rows_that_stand_for_no_object_are_counted(lines, message, tracked):
    tracks, said = tracked(*lines)
    assert [track.boxes[0, 0] for track in tracks] == [300]
    assert message in said


def test_frames_may_count_from_zero(tracked, cli, tmp_path):
    (track,), said = tracked("{frame},1,300,200,50,120,0.9", frames=range(10))
    assert (track.begin, track.end) == (0, 10)
    assert "from 0" in said
    cli("track", tmp_path / "det.txt", "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text().startswith("0,1,300")


def test_a_table_of_ones_own_says_what_was_assumed(tracked):
    (track,), said = tracked("{frame},300,200,50,120,0.5", header="frame,x,y,w,h,prob", frames=range(5, 15))
    assert track.begin == 4
    assert "taken to count from 1" in said
    assert "not used: prob" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video,frame,x,y,w,h\na,1,9,9,40,80\nb,1,9,9,40,80", "several videos, such as a and b"),
        ("1\t-1\t1,011\t20\t40\t80", "its x is '1,011'"),
        ("1;-1;1.011;20;40;80;0,9", "its score is '0,9'"),
    ],
)
def test_an_ambiguous_table_is_refused(text, cause, tmp_path):
    (tmp_path / "det.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_mot(tmp_path / "det.csv")


def test_the_eighth_column_holds_classes_or_a_world_coordinate(tracked, tmp_path):
    rider = "{frame},1,103,80,50,100,1,1,1", "{frame},2,101,100,54,90,1,2,1"
    (tmp_path / "names.txt").write_text("person\r\nbicycle\r\n\r\n")
    assert [track.label for track in tracked(*rider)[0]] == ["class 1", "class 2"]
    for names in ("person, bicycle", tmp_path / "names.txt"):
        assert [track.label for track in tracked(*rider, options=["--classes", names])[0]] == ["person", "bicycle"]
    assert [track.label for track in tracked("{frame},1,103,80,50,100,1,4.{frame},2.5,0")[0]] == ["object"]


@pytest.mark.parametrize("method", ["online", "seq_nms"])
def test_no_track_spans_two_far_sightings(method, tracked):
    tracks, _ = tracked("{frame},-1,300,200,50,120,0.9", frames=[1, 1001], options=["--method", method])
    assert all(track.end - track.begin == 1 for track in tracks)


@pytest.mark.slow
def test_the_ids_of_a_tracks_file_reach_the_output(cli, tmp_path):
    (tmp_path / "ride").mkdir()
    for frame in range(20):
        Image.new("RGB", (320, 240)).save(tmp_path / f"ride/{frame}.png")
    lines = (f"{frame},{row}" for frame in range(1, 21) for row in ("41,130,30,60,140,0.9,1", "7,70,100,200,130,0.9,2"))
    (tmp_path / "tracks.txt").write_text("\n".join(lines))
    cli("track", tmp_path / "tracks.txt", "-o", tmp_path / "tracks.json", "--classes", "person,horse")
    for options, ids in ((["tracks.txt", "--classes", "person,horse"], (41, 7)), (["tracks.json"], (0, 1))):
        cli("detect", tmp_path / "ride", "--tracks", tmp_path / options[0], *options[1:], "-o", tmp_path / "out")
        best = load(tmp_path / "out/ride.relations.json")["results"]["ride"][0]
        assert (best["triplet"][::2], best["subject_id"], best["object_id"]) == (["person", "horse"], *ids)


@pytest.mark.parametrize("frames", [[*range(1, 97, 5), 100], [1, 10, 18, 26, 35, 43, 51, 60]])
def test_frames_that_are_skipped_unevenly_are_not_empty(frames, cli, tmp_path):
    (tmp_path / "det.txt").write_text("".join(f"{frame},-1,{frame},20,40,80,0.9\n" for frame in frames))
    cli("track", tmp_path / "det.txt", "-o", tmp_path / "out.json")
    (track,) = read_tracks(tmp_path / "out.json")["det"]
    assert track.frames.tolist() == list(range(frames[-1]))


def test_a_repeated_id_and_a_flipped_box_cost_only_their_rows(tmp_path):
    rows = "1,7,10,20,40,80,0.5", "1,7,12,20,40,80,0.9", "2,7,14,20,40,80,0.9", "2,8,90,20,-4,80,0.9"
    (tmp_path / "tracks.txt").write_text("\n".join(rows))
    frames = read_mot(tmp_path / "tracks.txt", with_ids=True).detections
    assert [found.boxes[:, 0].tolist() for found in frames.values()] == [[12], [14]]


def test_named_classes_survive_tracking(cli, tmp_path):
    rows = [f"{frame},{200 * number},20,40,80,{number}" for frame in range(1, 9) for number in (1, 2)]
    (tmp_path / "det.csv").write_text("\n".join(["frame,x,y,w,h,class", *rows]))
    cli("track", tmp_path / "det.csv", "--classes", "person,horse,dog,cat", "-o", tmp_path / "out.txt")
    assert read_mot(tmp_path / "out.txt", ["person", "horse", "dog", "cat"]).detections[0].labels == ("horse", "dog")


def test_a_quoted_cell_may_hold_line_breaks(tmp_path):
    rows = (
        'frame,x,y,w,h,label,"my\nnote"\r\n1,10,20,40,80,"traffic\nlight","seen\n\n2,1,1,5,5"\r\n2,11,20,40,80,car,\r\n'
    )
    (tmp_path / "det.csv").write_bytes(rows.encode())
    assert [frame.labels for frame in read_mot(tmp_path / "det.csv").detections.values()] == [
        ("traffic light",),
        ("car",),
    ]
    (tmp_path / "det.csv").write_bytes(f'{rows}3,12,20,40,80,"car\n4,13,20,40,80,car\n'.encode())
    with pytest.raises(InputError, match=r"line 8: .*quotes"):
        read_mot(tmp_path / "det.csv")


def test_a_class_may_come_first_and_hold_another_delimiter(tmp_path):
    (tmp_path / "det.csv").write_text("sep=,\nlabel,frame,x,y,w,h\nnut; bolt,1,10,20,40,80\n")
    assert read_mot(tmp_path / "det.csv").detections[0].labels == ("nut; bolt",)
