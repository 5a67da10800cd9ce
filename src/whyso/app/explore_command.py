"""``whyso explore``"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from whyso.app.options import AllowPickle, Overwrite, Seed
from whyso.app.terminal import say
from whyso.core.errors import InputError
from whyso.core.files import check_free


def explore(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL", help="A Hugging Face model's name or folder, or a file from torch.save(module)."
        ),
    ],
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Image files, or folders of them.")],
    out: Annotated[Path, Option(metavar="FILE", help="The .html file to write.")],
    layer: Annotated[list[str] | None, Option(metavar="NAME", help="A layer to show. May repeat.")] = None,
    channels: Annotated[int, Option(help="How many channels of each layer to visualise.")] = 16,
    top: Annotated[int, Option(help="How many top inputs to show for each.")] = 6,
    steps: Annotated[int | None, Option(help="Steps for each visualisation.")] = None,
    size: Annotated[int | None, Option(help="The side of the model's images, if it does not tell.")] = None,
    mean: Annotated[
        str | None, Option(metavar="R,G,B", help="Its normalisation, if it does not tell.")
    ] = None,
    std: Annotated[str | None, Option(metavar="R,G,B", help="Goes with --mean.")] = None,
    allow_pickle: AllowPickle = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
) -> None:
    """Browse a vision model's layers and channels in one HTML file."""
    check_free(out, overwrite, [Path(model), *images])
    for path in images:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
    if (mean is None) != (std is None):
        raise InputError("--mean and --std go together.")
    normalize = (mean.split(","), std.split(",")) if mean and std else None
    from whyso.app import explorer
    from whyso.app.model_files import load_network

    network = load_network(model, allow_pickle=allow_pickle)
    options: dict[str, Any] = {"channels": channels, "top": top, "steps": steps, "size": size, "seed": seed}
    explorer.explore(network, images, out, layers=layer, normalize=normalize, **options)
    say(f"Written: {out}")
