"""Do a CNN and an MLP see the same in a 4? On MNIST (LeCun et al.), as rows of 784 pixels and the label.

python examples/subsets_digits.py mnist.csv.gz OUT [IMAGES]
"""

import sys
from pathlib import Path

import pandas as pd
import torch
from torch import nn

import whyso

data, out, count = (*sys.argv[1:], "40")[:3]
Path(out).mkdir(parents=True, exist_ok=True)
torch.manual_seed(0)
rows = torch.tensor(pd.read_csv(data, header=None).sample(5000, random_state=0).to_numpy())
images, labels = rows[:, :784].reshape(-1, 1, 28, 28) / 255, rows[:, 784]
convolutions = [nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU()]
models = {
    "CNN": nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(400, 10)),
    "MLP": nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)),
}
fours, found = images[4000:][labels[4000:] == 4][: int(count)], {}
for name, model in models.items():
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for batch in torch.randint(4000, (600, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimiser.step()
    found[name] = whyso.sufficient_subsets(
        model, fours, background="black", scale="probability", output=4, threshold=0.7
    )
    accuracy = (model(images[4000:]).argmax(1) == labels[4000:]).float().mean()
    print(
        f"{name}: accuracy {accuracy:.2f}, {found[name].to_frame()['size'].median():.0f} pixels in a subset"
    )
    whyso.plot(found[name], top=3).savefig(f"{out}/digits_{name}.png")

contrast = whyso.contrast_subsets(found)
print(contrast.table.to_string(index=False), contrast.transfer(), sep="\n")
whyso.report(contrast, f"{out}/digits_contrast.html")
