"""Choose the model that a recipe trains."""

from hilum.ct.preparation import Preparation
from hilum.training.augmentation import Augmentation
from hilum.training.trainer import Job, Trainer


def trainer_for(job: Job) -> Trainer:
    preparation = Preparation.of(job.recipe.preparation)
    if preparation.measurements:
        from hilum.ct.training.severity import ForestTrainer

        return ForestTrainer(job, preparation)
    from hilum.ct.training.classifier import ClassifierTrainer
    from hilum.ct.training.segmenter import SegmenterTrainer

    trainer = SegmenterTrainer if job.recipe.task == "segmentation" else ClassifierTrainer
    return trainer(job, preparation, Augmentation.of(job.recipe))
