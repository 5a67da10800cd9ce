"""A forward pass under a table of rules.

A rule replaces an operation's gradient by a multiplier: the attribution of any tensor is then its value, or
its difference from a reference, times what reaches it. Linear operations need no rule.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch.overrides import TorchFunctionMode

from whyso.core.errors import ModelError
from whyso.neural.tracing import expansions
from whyso.neural.tracing.codes import Codes, follow, shadow_of
from whyso.neural.tracing.folding import Folding
from whyso.neural.tracing.operations import KINDS, QUESTIONS, UNLIKE, Op, describe, mapped, tensors_in

Table: TypeAlias = Mapping[str, Callable[["Trace", Op], Any]]
"""By an operation's kind. A rule returns the operation's result, made with `Trace.ruled`."""
_READS = {"item", "numpy", "tolist", "array", "repr", "format", "bool"}


class Unclear(Exception):
    """A tensor's rows cannot be told apart, so the inputs must go through one at a time."""


class _Ruled(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, rule: Any, value: list[Any], *live: Any) -> Any:
        context.rule = rule
        return value[0]  # from a list, since autograd would take an operand that is returned for a view

    @staticmethod
    def backward(context: Any, slope: Any) -> Any:
        return None, None, *context.rule(slope)


@dataclass(frozen=True, eq=False)
class Rules:
    table: Table
    method: str = ""
    """A method that needs a rule for every non-linear operation gives its name, for the error."""


class Trace(TorchFunctionMode):  # type: ignore[misc]
    """One pass over ``rows`` inputs. What a rule knows about a tensor is in `note`."""

    def __init__(
        self, rules: Rules, rows: int, codes: Codes, folding: Folding | None, names: dict[int, str]
    ) -> None:
        super().__init__()
        self.rules, self.rows, self.codes, self.folding, self.names = rules, rows, codes, folding, names
        self.tape: list[Any] = []
        self.replay: list[Any] | None = None
        """The tape of the reference's pass, once there is one."""
        self.absorbed: Any = 0.0
        self.turn = 0
        """The next entry of ``replay``."""
        self.bytes = 0
        """Of the results that a backward pass may hold on to."""
        self.layers = 0
        """How many have run. A softmax that none follows is the model's last function."""
        self.feature_map: Any = None
        self.layer_name = ""
        self._kept: dict[int, list[Any]] = {}
        self._reads_memory = False
        self._copies: list[tuple[Any, int]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        (name, in_place), kwargs = describe(func), kwargs or {}
        self._reads_memory |= name in ("as_strided", "data_ptr")
        if name in QUESTIONS or (func.__name__ == "__get__" and name not in KINDS and name != "data"):
            return func(*args, **kwargs)
        if name in ("detach", "data", "requires_grad") and self._stays_live(args[0]):
            return args[0]
        for key in ("input", "weight", "other") if "input" in kwargs else ():
            if key in kwargs and (not args or name in ("linear", "matmul") or name.startswith("conv")):
                args, kwargs = (*args, kwargs[key]), {k: v for k, v in kwargs.items() if k != key}
        if name == "view" and not (kwargs or args[0].is_contiguous() or isinstance(args[1], torch.dtype)):
            return self._viewed(*args)
        live: list[Any] = []
        followed = False

        def sort(tensor: Any) -> Any:
            nonlocal followed
            if not tensor.requires_grad:
                followed |= shadow_of(tensor) is not None
                if tensor.is_inference() and not torch.is_inference_mode_enabled():
                    return tensor.clone()  # which a backward pass may keep
            elif tensor.is_leaf or name in _READS or name in UNLIKE:
                self.layer_name = self.names.get(id(tensor), self.layer_name)
                return tensor.detach()
            else:
                live.append(tensor)
            return tensor

        self.layer_name = ""
        op = Op(name, func, mapped(sort, args), mapped(sort, kwargs), live)
        if not (live or followed) or name in UNLIKE:
            return op()
        with nullcontext() if torch.is_grad_enabled() else torch.enable_grad():
            if name == "setitem" and _is_mask(args[1], args[0]) and isinstance(args[2], int | float):
                op.name, op.func, in_place = "masked_fill", torch.Tensor.masked_fill, True
            elif name in ("setitem", "copy", "zero", "fill"):
                if self.folding:
                    self.folding.through(op)
                self._protect(args[0])
                return op()
            if not (in_place or op.kwargs.get("inplace")):
                return self._run(op)
            op.kwargs.pop("inplace", None)
            if in_place:
                op.func = getattr(torch.Tensor, op.name, None) or getattr(torch.nn.functional, name)
            if op.kind == "move":
                return func(*op.args, **op.kwargs)
            if name not in ("add", "relu"):  # the others' backward passes need what is overwritten
                before = args[0].clone()
                note(before).update(note(args[0]))
                op.args, op.live = mapped(lambda one: before if one is args[0] else one, (op.args, live))
            answer = self._run(op)
            self._protect(args[0])
            vars(args[0].copy_(answer)).update(vars(answer))
            return args[0]

    def _viewed(self, tensor: Any, *shape: Any) -> Any:
        """Where whyso has put the channels last in memory, a copy may have to serve for a view."""
        answer = self.__torch_function__(torch.Tensor.reshape, (), (tensor, *shape))
        if answer._base is None and not tensor.is_inference():
            self._copies += [(one, one._version) for one in (tensor, answer)]
        return answer

    def minds_layout(self) -> bool:
        """Whether the pass's result may depend on the order of its tensors' cells in memory."""
        return self._reads_memory or any(one._version != version for one, version in self._copies)

    def _stays_live(self, tensor: Any) -> bool:
        """Cutting a gradient leaves the output as dependent on the input as it was.

        But in ``x + (rounded - x).detach()`` the model's author has said what the gradient is to be.
        """
        node = tensor.grad_fn
        return node is not None and (bool(self.rules.method) or node.name() != "SubBackward0")

    def _run(self, op: Op) -> Any:
        if expand := expansions.needed(op, bool(self.rules.method and op.live)):
            with self:
                return expand(op)
        if not op.live:
            return self.codes.through(op)
        op = expansions.plain(op)
        if self.folding and (answer := self.folding.through(op)) is not None:
            return answer
        kind = op.kind
        self.layers += kind in ("weights", "product") or (kind == "multiply" and len(op.live) > 1)
        answer = self.rules.table[kind](self, op) if kind in self.rules.table else op()
        first = next(tensors_in(answer), None)
        if first is None or not first.requires_grad:
            return self.codes.through(op) if kind == "cast" else answer
        if self.rules.method:
            self._check(op)
        follow(op, answer)
        if self.folding:
            self.folding.after(op, first)
        self.bytes += first.nbytes * (kind != "move")
        spatial = op.name.startswith("conv") and first.shape[2:].numel() > 1
        if spatial or (self.feature_map is not None and first.shape == self.feature_map.shape):
            self.feature_map = first
        return answer

    def _check(self, op: Op) -> None:
        if not op.kind:
            raise ModelError(
                f"{self.rules.method} has no rule for the model's operation {op.name}. {_OTHERS}"
            )
        for tensor in op.live:
            node = tensor.grad_fn
            if isinstance(node, torch.autograd.function.BackwardCFunction) and not hasattr(node, "rule"):
                raise ModelError(f"{self.rules.method} cannot see into the model's {node.name()}. {_OTHERS}")

    def ruled(self, value: Any, live: Any, rule: Callable[[Any], Any]) -> Any:
        """``value``, whose backward pass gives ``rule(slope)``: one multiplier for each of ``live``."""
        return _Ruled.apply(rule, [value.detach()], *live)

    def keep(self, tensor: Any) -> Any:
        """The tensor's present values, whatever the model later does to it in place."""
        kept = tensor.detach()
        self._kept.setdefault(kept.untyped_storage().data_ptr(), []).append(kept)
        return kept

    def release(self) -> None:
        """Backward rules hold the trace, and it holds their tensors: a cycle that Python cannot see."""
        self._kept.clear()
        self._copies.clear()
        self.codes.shares.clear()
        self.feature_map = None

    def _protect(self, tensor: Any) -> None:
        for kept in self._kept.pop(tensor.untyped_storage().data_ptr(), ()):
            kept.data = kept.clone()
        vars(tensor).clear()
        if tensor._base is not None:
            vars(tensor._base).clear()

    def reference(self, op: Op, *tensors: Any) -> Any:
        """What these tensors were in the reference's pass; or None in that pass itself."""
        if self.replay is None:
            self.tape.append((op.name, [self.keep(tensor) for tensor in tensors]))
            return None
        name, theirs = self.replay[self.turn] if self.turn < len(self.replay) else ("", [])
        self.turn += 1
        if name != op.name or [one.shape for one in theirs] != [one.shape for one in tensors]:
            raise ModelError(
                f"The model takes other steps for the background than for X (at {op.name}). {_OTHERS}"
            )
        return theirs

    def absorb(self, slopes: Any, constant: Any, first: bool = False) -> None:
        """Count their product as taken by biases. ``first`` says that the first axis is the rows'."""
        axis = 0 if first else self.row_axis(slopes)
        sizes = [1] * (slopes.ndim - constant.ndim) + [*constant.shape]
        if alike := [k for k, size in enumerate(sizes) if size == 1 and k != axis]:
            slopes = slopes.sum(alike, keepdim=True)
        self.absorbed = self.absorbed + (slopes * constant).movedim(axis, 0).reshape(self.rows, -1).sum(dim=1)

    def row_axis(self, cells: Any) -> int:
        if self.rows == 1:
            return 0
        shape = [*cells.shape[:-1], 0] if cells.ndim > 1 else [*cells.shape, 0]
        if shape[0] == self.rows and (cells.ndim != 3 or shape[1] != self.rows):
            return 0
        if shape[1] == self.rows and shape[0] % self.rows:
            return 1
        raise Unclear


def _is_mask(index: Any, tensor: Any) -> bool:
    return isinstance(index, torch.Tensor) and (index.dtype, index.shape) == (torch.bool, tensor.shape)


def note(tensor: Any) -> dict[str, Any]:
    """What rules have noted about a tensor of this pass. Overwriting the tensor clears it."""
    return vars(tensor)


_OTHERS = "integrated_gradients works with any differentiable model."
