"""Writes docs/api.md from the docstrings of the package's public names.

python scripts/build_api.py

Signatures are read from the source, since `inspect` spells annotations differently in each version of Python and JAX.
"""

import argparse
import ast
import dataclasses
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxvrd

PAGE = Path(__file__).parent.parent / "docs/api.md"
INTRODUCTION = """\
# API reference

<!-- scripts/build_api.py writes this page from the docstrings. Edit those, and run it. -->

Import every name here from `jaxvrd`. A box is `[x1, y1, x2, y2]` in pixels with both ends included, and a range of
frames is `[begin, end)`. Bad input raises [`InputError`](#inputerror).

The tests run the examples, which may use `np`, `jax`, `jnp`, `nn` (Flax's `linen`) and these values:

| Name | Is |
| --- | --- |
| `image`, `detections`, `image_relations` | An RGB array, the boxes of a person on a horse, and their relations |
| `segment`, `observations` | A dog that chases a ball, for one segment and for six |
| `image_data`, `video_data` | Small datasets in the layouts of VRD and ImageNet-VidVRD |
| `image_workdir`, `detector_workdir` | A trained image model, and a trained detector |
| `results` | A results folder with one rider |"""

# A class's methods are shown only where they are listed, since many serve the package alone.
TOPICS = {
    "Finding relations": """
        RelationDetector .__call__ .images .video .stream .for_rules .nearest_classes .likely_predicates
        DetectConfig  Event .to_dict  draw search search_summary predict_videos load_detector""",
    "Rules and alerts": "Rule read_rules  Alert .to_dict",
    "Objects and relations": """
        Detections .from_arrays .from_supervision .take  FrameDetections  Track .at .to_dict
        ImageRelations .to_dict  ImageRelation  VideoRelations .to_dict  VideoRelation
        read_image_predictions read_video_predictions write_predictions""",
    "Tracking": "track OnlineTracker SeqNMS TrackRepair",
    "Training": """
        load_config train  Run .metrics  load_model TrainedModel
        Config ImageConfig VideoConfig KnowledgeConfig DetectorConfig RcnnConfig""",
    "Scoring and comparing": """
        evaluate evaluate_predictions evaluate_all read_truth  Truth .only .halves  score
        Evaluation .per_video .write  compare  Comparison .text .write  plot_diagnosis""",
    "Segments": """
        Segment .from_arrays .empty .padded  stack_segments  Observations .segments  read_segments write_segments""",
    "Association": """
        associate  AssociationStream .push .close
        AssociationConfig EntityConfig MHAConfig GreedyConfig HysteresisConfig MHRAConfig SiameseConfig
        find_paths greedy_paths  Paths .from_steps .mask .tolist  to_relations path_hits plot_trees plot_timeline""",
    "MHA, step by step": """
        mha_init mha_step mha_finalize mha_paths Forest StepRecord
        viou_link TrackletSet mha_node_score Nodes mha_root_score""",
    "Your own parts": """
        SceneModel  SceneInputs .of_pairs .asked  PatchEncoder .fingerprint .patches .pool .sentences
        ImageModel .losses  SegmentModel Logits  Detector .__call__  RegionEncoder .fingerprint .regions
        Tracker .__call__  Associator .init .step .finalize""",
    "Settings, messages and errors": "setting list_settings show_messages InputError",
}
_WIDTH = 100
_PLAIN = (bool, int, float, str, tuple, type(None))


def render() -> str:
    topics = {topic: re.findall(r"(\w+)((?:\s+\.\w+)*)", text) for topic, text in TOPICS.items()}
    listed = {name for entries in topics.values() for name, _ in entries}
    if differing := listed ^ set(jaxvrd.__all__):
        raise SystemExit(f"TOPICS in {__file__} and jaxvrd/__init__.pyi differ in {', '.join(sorted(differing))}.")
    contents = [(topic, ", ".join(link(name) for name, _ in entries)) for topic, entries in topics.items()]
    blocks = [INTRODUCTION, table(("Topic", "Names"), contents)]
    for topic, entries in topics.items():
        blocks.append(f"## {topic}")
        for name, members in entries:
            value = getattr(jaxvrd, name)
            blocks += [f"### `{name}`", *entry(name, value)]
            for member in members.replace(".", "").split():
                blocks += [f"#### `{name}.{member}`", *entry(member, getattr(value, member))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def entry(name: str, value: Any) -> Iterator[str]:
    """The signature, the docstring's text and arguments, the fields that those leave out, and the example."""
    text, _, example = (inspect.getdoc(value) or "").partition("\nExample:\n")
    arguments = []
    if not isinstance(value, property | functools.cached_property):
        yield signature(name, value)
    for paragraph in text.strip().split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if title == "Args":
            arguments = re.findall(r"^    (\*?\w+): (.*(?:\n {8}.*)*)", body, re.MULTILINE)
            yield table(("Argument", "Meaning"), [(f"`{key}`", sentence(meaning)) for key, meaning in arguments])
        elif title in ("Returns", "Yields", "Raises"):
            yield f"**{title}:** {escaped(textwrap.dedent(body))}"
        else:
            yield code(paragraph, "text") if paragraph.startswith(" ") else escaped(paragraph)
    if inspect.isclass(value):
        yield fields(value, dict(arguments))
        yield from (f"It also has the fields of {link(base.__name__)}." for base in public_bases(value))
    lead, prompt, statements = textwrap.dedent(example).partition(">>>")
    yield escaped(lead.strip())
    yield code(prompt + statements, "pycon")


def signature(name: str, value: Any) -> str:
    """A function's, or that of a class's own `__init__`. A class without one is described by its fields."""
    if inspect.isclass(value):
        if not any(getattr(node, "name", "") == "__init__" for node in parsed(value).body):
            return ""
        value = value.__init__
    node = parsed(value)
    written = {argument.arg: argument.annotation for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
    parameters = [
        parameter.replace(annotation=Source(ast.unparse(written[parameter.name])), default=default(parameter.default))
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    returns = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    line = f"{name}{inspect.Signature(parameters)}{returns}"
    if len(line) > _WIDTH:
        inside = re.sub(r", (?=[\w*]+: |\*, )", ",\n    ", str(inspect.Signature(parameters))[1:-1])
        line = f"{name}(\n    {inside},\n){returns}"
    return code(line, "python")


class Source(str):
    def __repr__(self) -> str:
        return str(self)


def default(value: Any) -> Any:
    if value is inspect.Parameter.empty or isinstance(value, _PLAIN):
        return value
    return Source(getattr(value, "__name__", f"{type(value).__name__}()"))


def fields(owner: type, documented: dict[str, str]) -> str:
    """A setting has its meaning, and any other field the comment beside it. A public base lists its own."""
    declared = {field.name: field for field in dataclasses.fields(owner)} if dataclasses.is_dataclass(owner) else {}
    rows = {}
    for base in reversed(owner.__mro__):
        if not base.__module__.startswith("jaxvrd") or base in public_bases(owner):
            continue
        lines = inspect.getsource(base).splitlines()
        for node in parsed(base).body:
            if not isinstance(node, ast.AnnAssign):
                continue
            name, kind = node.target.id, ast.unparse(node.annotation)
            if name.startswith("_") or kind.startswith("ClassVar") or name.isupper() or name in documented:
                continue
            field = declared.get(name, dataclasses.field())
            meaning = field.metadata.get("meaning") or comment(lines[node.end_lineno - 1])
            if choices := field.metadata.get("choices"):
                meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
            if isinstance(field.default, _PLAIN):
                kind += f" = {field.default!r}"
            rows[name] = f"`{name}`", f"`{kind}`", sentence(meaning)
    return table(("Field", "Type and default", "Meaning"), list(rows.values()))


def public_bases(owner: type) -> list[type]:
    return [base for base in owner.__mro__[1:] if base.__name__ in jaxvrd.__all__]


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def comment(line: str) -> str:
    return re.sub(r"  # type: \S+", "", line).partition("  # ")[2]


def parsed(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def sentence(text: str) -> str:
    text = escaped(" ".join(text.split()))
    return text[:1].upper() + text[1:] if re.match(r"[a-z]+[ ,.;:]", text) else text


def escaped(text: str) -> str:
    """Outside backticks, a docstring's stars and angle brackets are arithmetic and not markup."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda match: match[1] or "\\" + match[0], text)


def code(text: str, language: str) -> str:
    return f"```{language}\n{textwrap.dedent(text)}\n```" if text else ""


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    PAGE.write_text(render(), "utf-8")
