"""Pictures and videos as cameras and editors save them."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Colorspace
from hypothesis import strategies as st
from PIL import Image

RED, GREEN, SKIN, GREY = (200, 40, 40), (50, 170, 70), (220, 170, 140), (110, 110, 110)


def quarters(width=64, height=32):
    """Red at the top left, green beside it, skin and grey below."""
    return np.array([[RED, GREEN], [SKIN, GREY]], np.uint8).repeat(height // 2, 0).repeat(width // 2, 1)


def colours(image):
    """Of the middles of the four quarters."""
    height, width, _ = image.shape
    return image[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def scene(seed, width=64, height=48):
    """Smooth random colours."""
    cells = np.random.default_rng(seed).integers(256, size=(4, 5, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(cells).resize((width, height), Image.Resampling.BICUBIC))


def counting(count, width=64, height=32):
    """Frames whose brightness gives their number, which `numbers` reads."""
    return [np.full((height, width, 3), 20 + 5 * number, np.uint8) for number in range(count)]


def numbers(source):
    return [round((frame.image().mean() - 20) / 5) for frame in source.frames()]


def encode(path, images, codec="libx264", fps=10, start=0, container=None, pixels="yuv420p", prepare=None, **options):
    """`prepare` is given the stream before the first frame. `options` are the encoder's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    options |= {"x265-params": "log-level=none:pools=none:bframes=0"} if codec == "libx265" else {}
    with av.open(str(path), "w", container, container_options=flags) as file:
        stream = file.add_stream(codec, Fraction(fps), options)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        if prepare:
            prepare(stream)
        matrix = {1: Colorspace.ITU709, 9: Colorspace.BT2020}.get(stream.codec_context.colorspace)
        for number, image in enumerate(images):
            given = "gray16le" if image.ndim == 2 else "rgb24" if image.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), given)
            frame = frame.reformat(format=pixels, dst_colorspace=matrix)
            frame.pts, frame.time_base = start * fps + number, Fraction(1, fps)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def tagged(**tags):
    """A `prepare` that sets these fields of the codec."""
    return lambda stream: [setattr(stream.codec_context, name, value) for name, value in tags.items()]


def packets(path):
    """Each one's position and size."""
    with av.open(str(path)) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


def heic(path, image, quarter_turns=0, transfer=13):
    """One HEVC frame in HEIF's boxes, shown turned anticlockwise."""

    def box(kind, *parts):
        content = b"".join(parts)
        return struct.pack(">I", 8 + len(content)) + kind + content

    video = encode(path.with_name(".frame.mp4"), [image], "libx265", prepare=tagged(colorspace=1), crf="10")
    with av.open(str(video)) as file:
        configuration, coded = file.streams.video[0].codec_context.extradata, bytes(next(file.demux()))
    video.unlink()
    version = bytes(4)
    properties = (
        box(b"hvcC", configuration),
        box(b"ispe", version, struct.pack(">II", *image.shape[1::-1])),
        box(b"colr", b"nclx", struct.pack(">HHHB", 1, transfer, 1, 0)),
        box(b"irot", bytes([quarter_turns])),
    )
    uses = box(b"ipma", version, struct.pack(">IHB", 1, 1, 4), bytes([0x81, 2, 3, 0x84]))

    def head(offset):
        return box(b"ftyp", b"heic", version, b"mif1heic") + box(
            b"meta",
            version,
            box(b"hdlr", version, version, b"pict", bytes(13)),
            box(b"pitm", version, struct.pack(">H", 1)),
            box(b"iloc", version, struct.pack(">HHHHHII", 0x4400, 1, 1, 0, 1, offset, len(coded))),
            box(b"iinf", version, struct.pack(">H", 1), box(b"infe", b"\2\0\0\0", struct.pack(">HH", 1, 0), b"hvc1\0")),
            box(b"iprp", box(b"ipco", *properties), uses),
        )

    path.write_bytes(head(len(head(0)) + 8) + box(b"mdat", coded))
    return path


def saved(image, kind, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


@st.composite
def damaged(draw, content):
    """The bytes, cut off or with some runs overwritten, dropped or doubled. Half of those lie near the start."""
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 4))):
        place = draw(st.integers(0, min(len(content), draw(st.sampled_from([200, 10**9])))))
        length, kind = draw(st.sampled_from([1, 2, 4, 40])), draw(st.sampled_from("wwwwdrc"))
        run = content[place : place + length]
        written = draw(st.binary(min_size=len(run), max_size=len(run)))
        content[place : None if kind == "c" else place + length] = {"w": written, "r": 2 * run}.get(kind, b"")
    return bytes(content)
