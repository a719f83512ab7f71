"""Draws the library benchmark's ratios. It runs in matplotlib's environment."""

import json
import sys

from matplotlib.figure import Figure

TITLES = {"first": "First pass", "second": "Second pass", "short": "200 bytes", "worst": "Worst cases"}

job = json.load(sys.stdin)
names, kinds = (list(dict.fromkeys(dot[column] for dot in job["dots"])) for column in (0, 1))
figure = Figure(figsize=(2 + 1.7 * len(kinds), 1.2 + 0.3 * len(names)), layout="constrained")
for kind, axes in zip(kinds, figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0], strict=True):
    for name, _, ratio in (dot for dot in job["dots"] if dot[1] == kind):
        axes.plot(ratio, names.index(name), "o", color="tab:blue" if ratio >= 1 else "tab:orange", alpha=0.7)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(title=TITLES.get(kind, kind.capitalize()), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), names)
figure.supxlabel("Times as fast as the fastest peer; a dot for each text", size="medium")
figure.savefig(job["path"], dpi=100)
print("{}")
