"""Where a dataset's files are: the user's folder, $JAXVRD_DATA, or a download."""

import os
from pathlib import Path

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.formats.downloads import Remote, download
from jaxvrd.formats.files import PathLike

REMOTES = {
    "vrd": Remote(
        "https://raw.githubusercontent.com/StanfordVL/ReferringRelationships/6dec7aa44afbd33b53010435edec5add7c01c015/data/VRD/",
        {
            "objects.json": "1c57d1730f9991ec8e11ee6dd42e05cb1497ced2126bb93feda91dd4fe627ef3",
            "predicates.json": "b16fc9f3ec075d0deb72cbaf251fdb39b9bc200624b8e51122f1c6e1b886287a",
            "annotations_train.json": "2e7404157ffc2022fb7230baf2ffd453d5a4dc5875cd5adbc688002a7d401d6c",
            "annotations_test.json": "f3dc50010f4d3149ccc79a568c89ad46a617c9cb2c7f773d7ac0aed163eaf9c9",
        },
    ),
    "vg": Remote(
        "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset/", {"relationships.json.zip": None}
    ),
    "vcoco": Remote(
        "https://raw.githubusercontent.com/fredzzhang/vcoco/655dde657cee267b2ca6775259994a42d93f78a3/",
        {"instances_vcoco_trainval.json": None, "instances_vcoco_test.json": None},
    ),
    "hico": Remote(
        "https://raw.githubusercontent.com/fredzzhang/hicodet/6c67dce03130040f32fe4789f3e955c8998a91d4/",
        {"instances_test2015.json": None},
    ),
    "vidvrd": Remote(
        "https://huggingface.co/datasets/shangxd/imagenet-vidvrd/resolve/main/",
        {"vidvrd-annotations.zip": "c394ad77719f2cc712935c25cc9bad2aaad76deca030e8d93e9cd6d710618df2"},
    ),
    "vidor": Remote(
        "https://huggingface.co/datasets/shangxd/vidor/resolve/main/",
        {
            "training-annotation.zip": "md5:85f39fdd81a780bbb9b975cca8f219a2",
            "validation-annotation.zip": "md5:96c6870910e8d4fb3836878215432c1f",
        },
    ),
}


def announce_generated(name: str, data: PathLike | None) -> None:
    """Says so if the dataset is a generated one, which takes no folder."""
    if name.startswith("generated"):
        require(not data, "This config generates its data. Drop --data.")
        log.info("The data are generated, and their relations follow from simple rules. The figures are only a check.")


def locate(name: str, data: PathLike | None) -> Path:
    """The dataset's folder."""
    if data is None and os.environ.get("JAXVRD_DATA"):
        data = Path(os.environ["JAXVRD_DATA"], name)
    if data is None:
        return download(name, REMOTES[name], "demo_video" if name.startswith("vid") else "demo")
    folder = Path(data).expanduser()
    require(folder.is_dir(), f"{folder}: no such folder. Give --data the folder that holds the dataset, unpacked.")
    return folder.resolve()
