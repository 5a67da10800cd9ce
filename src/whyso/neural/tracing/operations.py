"""torch's operations by kind, and one call of one of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

_KINDS = {
    # Each cell of the result is a cell of an operand, or zero.
    "move": """view view_as reshape reshape_as flatten unflatten squeeze unsqueeze transpose swapaxes swapdims
        t permute movedim moveaxis contiguous clone expand expand_as broadcast_to repeat repeat_interleave
        tile getitem select narrow index_select gather take take_along_dim split split_with_sizes tensor_split
        chunk unbind broadcast_tensors flip fliplr flipud roll unfold diagonal tril triu pixel_shuffle
        pixel_unshuffle channel_shuffle ravel atleast_1d atleast_2d T mT pack_padded_sequence
        pad_packed_sequence dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout""",
    "cast": "to type type_as float double half bfloat16 long int short cpu cuda",
    "sum": """sum mean nansum cumsum diff neg negative trace fold interpolate avg_pool1d avg_pool2d avg_pool3d
        adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d""",
    "add": "add sub subtract rsub",
    "join": "cat concat concatenate stack hstack vstack column_stack pad scatter scatter_add index_add",
    "weights": "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
    "product": "matmul mm bmm mv dot einsum tensordot outer bilinear",
    "batch_norm": "batch_norm",
    "rectifier": """relu relu6 leaky_relu prelu rrelu elu selu celu gelu silu mish softplus hardswish
        threshold""",
    "activation": """sigmoid expit hardsigmoid tanh hardtanh softsign log_sigmoid logsigmoid tanhshrink
        softshrink hardshrink exp expm1 exp2 log log1p log2 log10 logit sqrt rsqrt square reciprocal abs
        absolute sin cos tan atan asinh sinh cosh erf erfc erfinv sign floor ceil round trunc nan_to_num""",
    "multiply": "mul multiply",
    "divide": "div divide true_divide rdiv",
    "pointwise": """pow clamp clip clamp_min clamp_max maximum minimum fmax fmin where masked_fill lerp
        addcmul hypot logaddexp remainder fmod""",
    "max": """max amax min amin topk sort median max_pool1d max_pool2d max_pool3d adaptive_max_pool1d
        adaptive_max_pool2d adaptive_max_pool3d max_pool1d_with_indices max_pool2d_with_indices""",
    "softmax": "softmax log_softmax",
    "norm": "layer_norm rms_norm group_norm instance_norm",
    "statistic": "var std norm vector_norm logsumexp prod",
}
KINDS = {name: kind for kind, names in _KINDS.items() for name in names.split()}
COMPARISONS = {"eq", "ne", "gt", "ge", "lt", "le"}
CELL_BY_CELL = {"cast", "add", "rectifier", "activation", "multiply", "divide", "pointwise"}
QUESTIONS = {"size", "dim", "numel", "len", "stride", "is_contiguous", "is_floating_point", "is_complex"}
QUESTIONS |= {"nelement", "element_size", "data_ptr", "register_hook", "retain_grad", "set", "hash"}
UNLIKE = {f"{kind}_like" for kind in ("zeros", "ones", "empty", "full", "rand", "randn")}
UNLIKE |= {f"new_{kind}" for kind in ("zeros", "ones", "empty", "full", "tensor")}
"""These take only a shape or a dtype from their operand."""
_OPERATORS = {"truediv": "div", "rtruediv": "rdiv", "radd": "add", "rmul": "mul", "rpow": "pow"}
_IN_PLACE = {"iadd": "add", "isub": "sub", "imul": "mul", "itruediv": "div", "idiv": "div", "ipow": "pow"}


def describe(func: Any) -> tuple[str, bool]:
    """The operation's plain name, and whether it overwrites its first operand."""
    name = getattr(func, "__name__", "")
    return (func.__self__.__name__, False) if name == "__get__" else _plain_name(name)


@cache
def _plain_name(name: str) -> tuple[str, bool]:
    bare = name.strip("_").removeprefix("special_").removeprefix("linalg_")
    if name.startswith("__"):
        return _IN_PLACE.get(bare) or _OPERATORS.get(bare, bare), bare in _IN_PLACE
    return bare, name.endswith("_")


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, dict):
        yield from tensors_in(list(value.values()))


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """``value`` with ``change`` applied to each tensor in it."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)([mapped(change, item) for item in value])
    return {key: mapped(change, item) for key, item in value.items()} if type(value) is dict else value


@dataclass(eq=False, slots=True)
class Op:
    name: str
    func: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    live: list[Any]
    """The operands that depend on the model's input."""

    @property
    def kind(self) -> str:
        return KINDS.get(self.name, "")

    @property
    def tensors(self) -> list[Any]:
        return list(tensors_in((self.args, self.kwargs)))

    def __call__(self) -> Any:
        return self.func(*self.args, **self.kwargs)

    def changed(self, change: Callable[[Any], Any]) -> Any:
        return self.func(*mapped(change, self.args), **mapped(change, self.kwargs))

    def on(self, *live: Any) -> Any:
        """The same call with other live operands."""
        given = iter(live)
        return self.changed(lambda tensor: next(given) if tensor.requires_grad else tensor)

    def arg(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)


def pulled_back(function: Callable[..., Any], points: Any, slope: Any) -> tuple[Any, ...]:
    """The ordinary backward pass of ``function`` at ``points``."""
    with torch.enable_grad():
        leaves = [point.detach().requires_grad_() for point in points]
        return torch.autograd.grad(next(tensors_in(function(*leaves))), leaves, slope, materialize_grads=True)


def ratio(above: Any, below: Any) -> Any:
    """Zero where ``below`` is."""
    return (above / below).nan_to_num_(0.0, 0.0, 0.0)
