"""Annotations as TFDS examples, and back."""

from typing import Any

import numpy as np

from jaxvrd.core.records import ImageAnnotation, Labeller, Track, VideoAnnotation, Vocabulary


def encode_image(image: ImageAnnotation) -> dict[str, Any]:
    return {"name": image.name, "boxes": image.boxes, "classes": image.classes, "relations": image.rows}


def decode_image(example: dict[str, Any]) -> ImageAnnotation:
    return ImageAnnotation(example["name"].decode(), example["boxes"], example["classes"], example["relations"])


def encode_video(video: VideoAnnotation, objects: Labeller, predicates: Labeller) -> dict[str, Any]:
    tracks = [(track.id, objects(track.label.lower()), len(track.frames)) for track in video.tracks]
    verbs = predicates.number(name.lower() for name in video.predicates)
    return {
        "name": video.name,
        "frame_count": video.frames,
        "width": video.size[0],
        "height": video.size[1],
        "left_out": video.left_out,
        "tracks": np.array(tracks, np.int32).reshape(-1, 3),
        "frames": np.concatenate([np.zeros(0, np.int32), *(track.frames for track in video.tracks)]),
        "boxes": np.concatenate([np.zeros((0, 4)), *(track.boxes for track in video.tracks)]),
        "relations": np.column_stack([video.pairs[:, 0], verbs, video.pairs[:, 1], video.durations]).astype(np.int32),
    }


def decode_video(example: dict[str, Any], names: Vocabulary) -> VideoAnnotation:
    ends = np.cumsum(example["tracks"][:, 2])
    tracks = tuple(
        Track(tid, names.objects[label], 1.0, example["frames"][end - count : end], example["boxes"][end - count : end])
        for (tid, label, count), end in zip(example["tracks"].tolist(), ends, strict=True)
    )
    rows = example["relations"]
    predicates = tuple(names.predicates[index] for index in rows[:, 1])
    frames, width, height, left_out = (int(example[key]) for key in ("frame_count", "width", "height", "left_out"))
    name = example["name"].decode()
    return VideoAnnotation(name, frames, tracks, predicates, rows[:, :3:2], rows[:, 3:], (width, height), left_out)
