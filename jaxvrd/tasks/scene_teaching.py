"""Teaches a trained scene model more relations, and the default detector more objects."""

from dataclasses import replace

import jax
import numpy as np
import optax

from jaxvrd.core.arrays import Params
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.rehearsal import TypicalPairs
from jaxvrd.datasets.scenes import MAX_OBJECTS, SceneTable
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.relations.features import Features
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.scene.clip_lessons import CLIP_LESSONS
from jaxvrd.relations.scene.inputs import SCENE
from jaxvrd.relations.scene.loss import TeachingLoss
from jaxvrd.tasks.clip_teaching import teach_from_clips
from jaxvrd.tasks.detector_lessons import object_aps, stored_lessons, teach_detector
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.retraining import prepare_retraining
from jaxvrd.tasks.scene import SceneTask, TrainingScenes, fingerprints_of, trained_sentences
from jaxvrd.tasks.task import EvalOptions, Plan
from jaxvrd.training.stage import Stage
from jaxvrd.vision.lessons import LESSONS, taught_classes

_DATASETS_FOR_DETECTOR = ("label_studio", "coco")  # only these teach the detector


class TeachingTask(SceneTask):
    """Retrains the scene model that `init` names. Its calibration stays as it is."""

    def __init__(self, config: ImageConfig, data: str | None) -> None:
        super().__init__(config, data)
        self._teaches_detector = config.teach_detector and config.dataset in _DATASETS_FOR_DETECTOR
        self._object_aps: dict[str, list[float]] = {}  # by split; they do not change while the relations are trained

    def plan(self) -> Plan:
        config = self.config
        start, model, dataset, new = prepare_retraining(config, self.dataset)
        metadata = model.metadata
        fixed = dict(model.params)
        clips = {name: file_digest(file) for name, file in dataset.clips.items()}
        if clips:
            fixed[CLIP_LESSONS] = teach_from_clips(model, dataset)
        appearance = config.appearance if start.metadata.encoder else "none"
        pictures, encoder = self._pictures(self.dataset.without_clips() if clips else self.dataset, appearance)
        fingerprints = fingerprints_of(dataset, pictures) | {"init": digest(*jax.tree.leaves(start.params))}
        if clips:
            fingerprints["clips"] = digest(clips)

        dataset = dataset.without_clips()
        boxed = self._boxed_pictures(dataset, "train")
        if boxed:
            lessons = teach_detector(boxed, taught_classes(start), config.weights)
            fixed[LESSONS] = stored_lessons(lessons, metadata.vocabulary)
        if not len(dataset.training_triplets()):
            if not clips:
                self._announce_detector_only(bool(boxed))
            return Plan([], metadata, fingerprints, fixed)

        if metadata.sentences:
            added = trained_sentences(metadata, dataset, config.weights)
            metadata = replace(metadata, sentences=list(dict.fromkeys([*metadata.sentences, *added])))
        scenes = self._scenes(dataset, metadata, pictures, encoder, taught_classes(start))
        stage = self._teaching_stage(scenes, start.metadata, metadata, fixed.pop(SCENE), new)
        return Plan([stage], metadata, fingerprints, fixed)

    def _announce_detector_only(self, has_boxes: bool) -> None:
        """Says that only the detector is taught. Raises if there are no boxes for that either."""
        require(
            has_boxes,
            f"{self.data}: has no relations, so it can teach only the detector. That needs boxes, their pictures "
            f"in or below {self.dataset.folder}, and teach_detector=true.",
        )
        log.info("The training data has no relations, so only the detector is taught.")

    def _teaching_stage(
        self, scenes: TrainingScenes, start: Metadata, metadata: Metadata, params: Params, new: np.ndarray
    ) -> Stage:
        """Trains on from `params`, and rehearses the typical pairs of `start`. `new` [P] marks new predicates."""
        sizes = self._capacity(metadata, scenes.examples, len(metadata.vocabulary.predicates))
        table = SceneTable(scenes.examples, sizes._replace(objects=MAX_OBJECTS), typical=TypicalPairs(start))
        module = self.config.model.clone(vocabulary=metadata.vocabulary)
        stage = self._stage(table, lambda *_: params, TeachingLoss(self.config, module, scenes.names, params, new))
        frozen = {name: name in module.KEPT_IN_TEACHING for name in params}
        return replace(stage, optimizer=optax.chain(stage.optimizer, optax.masked(optax.set_to_zero(), frozen)))

    def finish(self, model: TrainedModel[ImageConfig]) -> TrainedModel[ImageConfig]:
        return model

    def evaluate(self, model: TrainedModel[ImageConfig], options: EvalOptions) -> Evaluation:
        """Also scores the detector with and without its lessons, if it was taught."""
        split = self.split_name(options.split, "test")
        examples = self._boxed_pictures(self.dataset, split) if LESSONS in model.params else []
        if not examples:
            return super().evaluate(model, options)
        if any(len(image.rows) for image in self.dataset.split(split)):
            evaluation = super().evaluate(model, options)
        else:
            evaluation = Evaluation({}, {"dataset": self.config.dataset, "split": split, "images": len(examples)})
        if split not in self._object_aps:
            features = Features(model, cache=True)
            self._object_aps[split] = object_aps(examples, taught_classes(model), features, model.config.weights)
        taught, untaught = self._object_aps[split]
        evaluation.metrics["objects/AP50"] = taught
        evaluation.baselines["by name alone"] = {"objects/AP50": untaught}
        return evaluation

    def _boxed_pictures(self, dataset: ImageDataset, split: str) -> list[tuple[ImageSource, Detections]]:
        """A split's available pictures with their annotated objects. Empty if they cannot teach the detector."""
        if not (self._teaches_detector and split in dataset.splits):
            return []
        with_images = zip(self.pictures(split), dataset.split(split), strict=True)
        examples = [
            (picture, image.detections(dataset.vocabulary)) for picture, image in with_images if picture.has_pixels
        ]
        return examples if any(len(objects) for _, objects in examples) else []
