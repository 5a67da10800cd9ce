"""Which kind of input the user brought, and its parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whyso.core.errors import InputError, unknown, whole
from whyso.core.results import View
from whyso.engine.columns import first_step
from whyso.engine.model import adapt, is_module
from whyso.engine.parts.base import Parts
from whyso.engine.parts.images import Images, holds_pictures, image_parts
from whyso.engine.parts.text import StringParts, as_strings, holds_strings, word_spans


def _piped(model: Any) -> bool:
    return type(model).__module__.startswith("transformers.pipelines")


def image_model(model: Any, processor: Any) -> tuple[Any, Any]:
    """The model and its image processor, out of any Hugging Face pipeline."""
    return (model.model, processor or model.image_processor) if _piped(model) else (model, processor)


@dataclass(frozen=True, eq=False)
class Inputs:
    """A method's arguments that say what is explained."""

    model: Any
    X: Any
    background: Any
    tokenizer: Any
    processor: Any
    alphabet: str | None

    @property
    def unpiped(self) -> tuple[Any, Any, Any]:
        """The model, its tokenizer and its image processor, out of any Hugging Face pipeline."""
        model, processor = image_model(self.model, self.processor)
        tokenizer = self.model.tokenizer if self.tokenizer is None and _piped(self.model) else self.tokenizer
        return model, tokenizer, processor

    @property
    def kind(self) -> str:
        """``"table"``, ``"text"``, ``"sequence"`` or ``"image"``."""
        X, background = self.X, self.background
        if self.alphabet is not None:
            return "sequence"
        if self.tokenizer is not None:
            return "text"
        listed = isinstance(X, list | tuple) and len(X) and getattr(X[0], "ndim", 0) > 1
        if self.processor is not None or getattr(X, "ndim", 0) > 2 or listed or holds_pictures(X):
            return "image"
        if not holds_strings(X):
            return "table"
        # Strings may also be one row of a table, which has a table for its background.
        first = first_step(self.model)
        tabular = hasattr(first, "n_features_in_") or np.ndim(background) == 2 or str(background) == "cover"
        row = np.ndim(background) == 1 and not isinstance(X, str) and len(background) == len(X)
        return (
            "text"
            if hasattr(first, "build_analyzer") or _piped(self.model) or not (tabular or row)
            else "table"
        )

    def parts(
        self, scale: str | None, groups: Any, fill: str, size: int | None, seed: int, fine: bool = False
    ) -> Parts:
        """For any kind but a table. ``fill`` and ``size`` say what to make of a background of many images."""
        kind, tokenizer, processor = self.kind, self.tokenizer, self.processor
        unused = {
            "tokenizer": kind != "text" and tokenizer is not None,
            "processor": kind != "image" and processor is not None,
            "groups": kind != "image" and groups is not None,
            "background_size": kind != "image" and size is not None,
            "background": kind == "sequence" and self.background is not None,
        }
        for name in filter(unused.get, unused):
            raise InputError(f"{name} has no meaning for a {kind}.")
        source, tokenizer, processor = self.unpiped
        model = adapt(source, scale)
        if self.alphabet is not None:
            from whyso.engine.parts.sequences import sequence_parts

            return sequence_parts(model, self.X, self.alphabet)
        if kind == "image":
            size = None if size is None else whole("background_size", size, 2)
            images = Images.of(source, self.X, processor)
            return image_parts(model, images, self.background, groups, fill, size, seed, fine)
        return self._text(model, tokenizer)

    def _text(self, model: Any, tokenizer: Any) -> Parts:
        (texts, feed), name = as_strings(self.X), self.background
        if not isinstance(name, str | None):
            raise InputError(
                "For text, background names what stands in for a hidden word: 'drop', a token such as "
                "'[UNK]', or for a Hugging Face model 'mask', 'unknown', 'zero' or 'mean'. Or leave it out."
            )
        if hasattr(model.source, "get_input_embeddings") and tokenizer is not None:
            from whyso.engine.parts.tokens import TokenParts

            return TokenParts(model, texts, tokenizer, name)
        if tokenizer is not None:
            raise InputError("tokenizer is for a Hugging Face model. Any other model is called with strings.")
        if is_module(model.source):
            raise InputError("A torch module takes no strings. Pass tokenizer=, or a function around it.")
        if name in ("mask", "unknown", "zero", "mean"):
            raise InputError(
                f"background={name!r} needs a Hugging Face model. For this one, use 'drop' (which gives a "
                "bag of words zeros) or spell the token out, such as '[UNK]'."
            )
        if name and name != "drop" and name.isalpha() and name.islower():
            raise unknown("background for text", name, ["drop"])
        views = [View(kind="text", text=text, spans=word_spans(text)) for text in texts]
        return StringParts(model, views, "" if name in (None, "drop") else name, feed)
