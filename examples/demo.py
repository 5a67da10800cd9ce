"""Audit the diabetes data that scikit-learn ships, through the command line: python demo.py FOLDER

The target is the disease's progression after a year (Efron, Hastie, Johnstone and Tibshirani, 2004).
"""

import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_diabetes

NAMES = {
    "bmi": "body mass index",
    "bp": "blood pressure",
    "s1": "total cholesterol",
    "s2": "LDL cholesterol",
    "s3": "HDL cholesterol",
    "s4": "total over HDL",
    "s5": "log triglycerides",
    "s6": "blood sugar",
    "target": "progression",
}
# "More cholesterol is worse" is wrong for HDL. The audit should notice.
EXPECTATIONS = "feature,direction\n*,+1\nsex,0\n"

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
data, expect = folder / "diabetes.csv", folder / "expect.csv"
load_diabetes(as_frame=True, scaled=False).frame.rename(columns=NAMES).to_csv(data, index=False)
expect.write_text(EXPECTATIONS)
arguments = ["audit", str(data), "--target", "progression", "--expect", str(expect), "--out", str(folder)]
print("We expect every measurement to raise the progression. For HDL, the 'good' cholesterol, that is wrong.")
print("$ whyso", *arguments, "--overwrite\n", flush=True)
sys.exit(subprocess.call([sys.executable, "-m", "whyso", *arguments, "--overwrite"]))
