import os
import subprocess
import sys
import warnings
from importlib.metadata import version

import whyso
from benchmarks import (
    attention,
    breadth,
    breadth_more,
    commands,
    counterfactuals,
    diverse,
    large,
    loop,
    methods,
    networks,
    quality,
    reading,
    rules,
    shapley,
    subsets,
    trees,
    visuals,
)
from benchmarks.common import DATA

SUITES = {
    "shap": shapley.networks,
    "opaque": shapley.opaque,
    "lime": methods.lime,
    "effects": methods.effects,
    "importance": methods.importance,
    "trees": trees.values,
    "tree-pairs": trees.pairs,
    "tree-sizes": trees.sizes,
    "tree-million": trees.million,
    "tree-methods": trees.other_methods,
    "subsets": subsets.tables,
    "subsets-wide": subsets.wide,
    "subsets-image": subsets.image,
    "text": subsets.text,
    "anchors": rules.anchors,
    "certificates": rules.certificates,
    "trepan": rules.trepan,
    "beta": rules.beta,
    "ace": rules.ace,
    "neural": networks.resnet,
    "neural-paths": networks.resnet_paths,
    "neural-small": networks.small,
    "faithfulness": attention.faithfulness,
    "in-context": attention.in_context,
    "counterfactuals": counterfactuals.adult,
    "counterfactuals-more": counterfactuals.others,
    "which-tables": quality.tables,
    "which-digits": quality.digits,
    "which-photos": quality.photos,
    "which-text": quality.text_ranks,
    "which-text-checks": quality.text_checks,
    "visualize": visuals.speed,
    "visualize-quality": visuals.quality,
    "diverse": diverse.speed,
    "diverse-2d": diverse.planes,
    "diverse-8d": diverse.eight,
    "diverse-sprites": diverse.sprites,
    "diverse-counts": diverse.counts,
    "diverse-extrapolation": diverse.extrapolation,
    "reading": reading.reading,
    "loop": loop.loop,
    "large": large.large,
    "commands": commands.commands,
    "breadth": breadth.breadth,
    "breadth-more": breadth_more.breadth_more,
}

warnings.simplefilter("ignore")
packages = [
    "whyso",
    "shap",
    "shapiq",
    "lime",
    "effector",
    "scikit-learn",
    "xgboost-cpu" if sys.platform != "darwin" else "xgboost",
]
print(
    f"Python {sys.version.split()[0]}, {os.cpu_count()} cores;",
    ", ".join(f"{p} {version(p)}" for p in packages),
)
if not DATA.exists():
    print(f"{DATA} is absent: generated tables of the same shapes stand in (docs/speed.md).")
subprocess.run([sys.executable, "-W", "ignore", "-c", commands.EVERY_KERNEL], check=True)  # compiles them
with whyso.configure(progress=False):
    for name in sys.argv[1:] or SUITES:
        print(f"\n## {name}", flush=True)
        SUITES[name]()
