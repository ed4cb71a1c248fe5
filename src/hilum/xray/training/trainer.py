"""Choose the network that a recipe trains."""

from hilum.training.augmentation import Augmentation
from hilum.training.trainer import Job, Trainer
from hilum.xray.preparation import Preparation
from hilum.xray.training.anatomy import AnatomyTrainer
from hilum.xray.training.classifier import ClassifierTrainer


def trainer_for(job: Job) -> Trainer:
    preparation = Preparation.of(job.recipe.preparation)
    trainer = AnatomyTrainer if job.recipe.task == "segmentation" else ClassifierTrainer
    return trainer(job, preparation, Augmentation.of(job.recipe))
