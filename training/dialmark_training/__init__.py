"""Train a CNN, a LoRA or MRLM on labelled photos. The trained folder is a model for `bench run`.

>>> from dialmark_training import Lora, train
>>> train(Lora(steps=300), "photos/labels.csv", "my-lora").scores
"""

from dialmark_training.api import Trained, train
from dialmark_training.recipes import Cnn, Lora, Mrlm

__all__ = ["Cnn", "Lora", "Mrlm", "Trained", "train"]
