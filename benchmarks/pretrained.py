"""The published models, and what they are shown."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from benchmarks.common import DATA

MEAN, SPREAD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def resnet50() -> Any:
    from transformers import AutoModelForImageClassification

    return AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")


def for_imagenet(pictures: list[Any]) -> Any:
    """(pictures, 3, 224, 224), normalised."""
    pixels = np.array([Image.fromarray(one).resize((224, 224)) for one in pictures]) / 255
    return torch.tensor((pixels - MEAN) / SPREAD).permute(0, 3, 1, 2).float()


def photographs() -> Any:
    """Eight crops of the photographs that scikit-image and scikit-learn ship."""
    from skimage import data
    from sklearn.datasets import load_sample_images

    whole = [data.coffee(), data.chelsea(), data.rocket(), data.astronaut(), *load_sample_images().images]
    return for_imagenet([*whole, whole[0][:300, 150:450], whole[4][100:, :330]]).contiguous()


def distilbert(**options: Any) -> Any:
    from transformers import pipeline

    return pipeline(
        model="distilbert/distilbert-base-uncased-finetuned-sst-2-english", device="cpu", **options
    )


def sst2() -> pd.Series:
    return pd.read_csv(DATA / "text/sst2_dev.tsv", sep="\t", header=None, quoting=3)[0]
