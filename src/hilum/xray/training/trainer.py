"""Choose the network that a recipe trains."""

from pydantic import ValidationError

from hilum.bundles.bundle import first_problem
from hilum.training.recipes import invalid_recipe
from hilum.training.trainer import Job, Trainer
from hilum.xray.scorer import preparation_of
from hilum.xray.training.anatomy import AnatomyTrainer
from hilum.xray.training.augmentation import Augmentation
from hilum.xray.training.classifier import ClassifierTrainer


def trainer_for(job: Job) -> Trainer:
    preparation = preparation_of(job.recipe.preparation)
    try:
        augmentation = Augmentation.model_validate(job.recipe.augmentation)
    except ValidationError as error:
        raise invalid_recipe(f"augmentation.{first_problem(error)}") from error
    trainer = AnatomyTrainer if job.recipe.task == "segmentation" else ClassifierTrainer
    return trainer(job, preparation, augmentation)
