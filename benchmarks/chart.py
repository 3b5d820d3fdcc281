"""Draw docs/speed.svg from the two steady-state tables in docs/performance.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| `(\w+)` \|(?: \S+ \|){4} ([\d.]+) \| \S+ \|$", re.MULTILINE)

steady_state = (DOCS / "performance.md").read_text().partition("## Steady state")[2].partition("\n## ")[0]
small, large = (dict(ROW.findall(table)) for table in steady_state.split("--size large", 1))
names = sorted(small, key=lambda name: float(small[name]))

figure = Figure(figsize=(7, 6), layout="constrained")
axes = figure.subplots()
for label, ratios, offset in ("small inputs", small, 0.2), ("large inputs", large, -0.2):
    widths = [float(ratios[name]) - 1 for name in names]
    axes.barh(np.arange(len(names)) + offset, widths, height=0.4, left=1, label=label)
axes.set_xscale("log")
axes.set_xticks([0.5, 1, 2, 4, 8, 16, 32], ["0.5x", "1x", "2x", "4x", "8x", "16x", "32x"])
axes.minorticks_off()
axes.set_yticks(range(len(names)), names)
axes.set_xlabel("Speed against the faster hand-tuned tf.function")
axes.axvline(1, color="black", linewidth=0.8)
axes.legend(loc="lower right")
figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})
