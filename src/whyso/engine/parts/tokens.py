"""Texts for a Hugging Face model. A hidden word's tokens are replaced, so nothing is tokenised twice."""

from functools import partial
from typing import Any

import numpy as np
import torch

from whyso.core.arrays import Bools, Floats, Ints, slices
from whyso.core.errors import InputError, unknown
from whyso.core.progress import advance
from whyso.core.results import View
from whyso.engine.caller import Caller
from whyso.engine.model import Model
from whyso.engine.parts.base import Parts, by_part, ragged
from whyso.engine.parts.text import word_spans

FILLS = {
    "mask": "the mask token",
    "unknown": "the unknown token",
    "zero": "an embedding of zeros",
    "mean": "the mean embedding",
    "drop": "nothing: hidden words are dropped",
}
_CPU_TOKENS, _DEVICE_TOKENS = 2**11, 2**15  # in one batch


class TokenParts(Parts):
    def __init__(self, model: Model, texts: list[str], tokenizer: Any, background: str | None) -> None:
        self.model, self.notes, self.fills = model, [], np.zeros((len(texts), 1), np.intp)
        self._table = model.source.get_input_embeddings()
        self._choose_fill(tokenizer, background)
        self._ids, self._words, self.views = tokenised(model.source, texts, tokenizer)
        self.playing = ragged([len(view.names) for view in self.views])
        for row, ids, words in zip(self.playing, self._ids, self._words, strict=True):
            row &= np.isin(np.arange(len(row)), words[ids != self._token])
        self._tokens = _CPU_TOKENS if self._table.weight.is_cpu else _DEVICE_TOKENS
        first = np.stack([self._ids[0]] * 2)
        self._call = Caller(model, partial(self._batch, first, np.zeros(first.shape, bool)))
        self.outputs, self.overhead = self._call.outputs, self._call.overhead

    def _choose_fill(self, tokenizer: Any, name: str | None) -> None:
        name, self._token = filler(tokenizer, name)
        self.fill, self._dropping = FILLS.get(name, repr(name)), name == "drop"
        self._embedding = None
        if name in ("zero", "mean"):
            with torch.no_grad():
                rows = torch.arange(self._table.num_embeddings, device=self._table.weight.device)
                total: Any = sum(self._table(some).double().sum(0) for some in rows.split(4096))
                self._embedding = (total / len(rows) * (name == "mean")).to(self._table.weight.dtype)

    def ask(self, inputs: Ints, fills: Ints, kept: Bools) -> Floats:
        out = np.empty((len(inputs), self.outputs))
        for rows, ids, hidden in self._by_length(inputs, kept):
            out[rows] = self._call(
                partial(self._batch, ids, hidden), len(rows), self._tokens / max(1, ids.shape[1])
            )
            advance(len(rows))
        return out

    def ask_slopes(self, inputs: Ints, fills: Ints, kept: Bools, outputs: Ints) -> tuple[Floats, Floats]:
        if self._dropping:
            raise InputError("search='gradient' needs a background that keeps the text's length, not 'drop'.")
        values, slopes = np.empty(len(inputs)), np.empty(kept.shape)
        for rows, ids, hidden in self._by_length(inputs, kept):
            for some in slices(len(rows), self._tokens / ids.shape[1]):
                at, given = rows[some], self._embedded(ids[some], hidden[some])
                values[at], by_cell = self.gradient(given, outputs[at], lambda leaf: {"inputs_embeds": leaf})
                absent = self._embedded(ids[some], np.ones_like(hidden[some]))
                gap = (given - absent).float().numpy(force=True)
                slopes[at] = [
                    by_part(self._words[i] + 1, by_token, kept.shape[1] + 1)[1:]
                    for i, by_token in zip(inputs[at], (by_cell * gap).sum(axis=2), strict=True)
                ]
                advance(len(at))
        return values, slopes

    def _by_length(self, inputs: Ints, kept: Bools) -> list[tuple[Any, ...]]:
        """Positions, tokens and which are hidden. Nothing is padded, so no text can affect another."""
        alike: dict[int, list[tuple[int, Ints, Bools]]] = {}
        for row, (i, mask) in enumerate(zip(inputs.tolist(), kept, strict=True)):
            ids, hidden = self._ids[i], ~mask[self._words[i]] & (self._words[i] >= 0)
            if self._dropping:
                ids, hidden = ids[~hidden], hidden[~hidden]
            alike.setdefault(len(ids), []).append((row, ids, hidden))
        return [tuple(map(np.array, zip(*group, strict=True))) for group in alike.values()]

    def _batch(self, ids: Ints, hidden: Bools, some: Any) -> dict[str, Any]:
        if self._embedding is not None:
            return {"inputs_embeds": self._embedded(ids[some], hidden[some])}
        return {"input_ids": np.where(hidden[some], self._token or 0, ids[some])}

    def _embedded(self, ids: Ints, hidden: Bools) -> Any:
        device = self._table.weight.device
        with torch.no_grad():
            if self._embedding is None:
                return self._table(torch.tensor(np.where(hidden, self._token or 0, ids), device=device))
            own = self._table(torch.tensor(ids, device=device))
            return torch.where(torch.tensor(hidden, device=device)[..., None], self._embedding, own)


def filler(tokenizer: Any, name: str | None) -> tuple[str, int | None]:
    """What stands in for a hidden word, and its token if it is one."""
    tokens = {"mask": tokenizer.mask_token_id, "unknown": tokenizer.unk_token_id}
    name = name or next((kind for kind, token in tokens.items() if token is not None), "drop")
    if name in tokens and tokens[name] is None:
        raise InputError(f"This tokenizer has no {name} token. Choose another background.")
    token = tokens.get(name) if name in FILLS else tokenizer.get_vocab().get(name)
    if name not in FILLS and (token is None or (name.islower() and name.isalpha())):
        raise unknown("background for text", name, FILLS)
    return name, token


def tokenised(module: Any, texts: list[str], tokenizer: Any) -> tuple[list[Any], list[Ints], list[View]]:
    """For each text: its tokens, each token's word or -1, and its view."""
    limit = min(tokenizer.model_max_length, getattr(module.config, "max_position_embeddings", np.inf))
    coded, words, views = tokenizer(texts, return_offsets_mapping=True, verbose=False), [], []
    if "offset_mapping" not in coded:
        raise InputError("tokenizer must be a fast one, which tells where each token lies in the text.")
    for i, (text, offsets) in enumerate(zip(texts, coded["offset_mapping"], strict=True)):
        if len(offsets) > limit:
            raise InputError(
                f"Text {i} has {len(offsets):,} tokens, and the model takes {limit:,}. Shorten it."
            )
        spans, owners = _aligned(word_spans(text), np.array(offsets, np.intp).reshape(-1, 2))
        views.append(View(kind="text", text=text, spans=spans))
        words.append(owners)
    return [np.array(ids, np.int64) for ids in coded["input_ids"]], words, views


def _aligned(spans: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """The words' spans, joined where they share a token; and each token's word, or -1."""
    first = np.searchsorted(spans[:, 1], offsets[:, 0], "right")
    last = np.searchsorted(spans[:, 0], offsets[:, 1]) - 1
    inside = (first <= last) & (offsets[:, 0] < offsets[:, 1])
    begins = np.ones(len(spans), bool)
    for a, b in zip(first[inside], last[inside], strict=True):
        begins[a + 1 : b + 1] = False
    joined = np.column_stack([spans[begins, 0], spans[np.roll(begins, -1), 1]])
    return joined, np.append(begins.cumsum() - 1, -1)[np.where(inside, first, -1)]
