"""A study's figure: speed-up, load balance and communication share against the number of ranks."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

TITLES = {
    "speedup": "Speed-up t₁(A) / tₚ(A) on {side} × {side}",
    "scaled": "Scaled speed-up p·t₁(A) / tₚ(pA), from {side} × {side}",
    "mcmc": "One chain of the Lancaster example (simulated data) on {side} × {side}",
}
PANELS = {"speedup": "speed-up", "balance": "load balance: mean ÷ greatest", "communication": "communication share"}


def plot_study(table: pd.DataFrame, study: str) -> Figure:
    figure = Figure((13, 4.6), layout="constrained")
    axes, ranks = figure.subplots(1, 3, width_ratios=[1.5, 1, 1]), np.unique(table["ranks"])
    axes[0].plot(ranks, ranks, color="0.6", linewidth=0.8, label="ideal: p")
    if study == "scaled":
        axes[0].plot(ranks, np.sqrt(ranks), color="0.3", linestyle=":", label="ideal for a factorisation: √p")
    for k, (phase, points) in enumerate(table.groupby("phase", sort=False)):
        label, real = str(phase), points[points["source"] == "measured"]
        if study != "scaled":
            fitted = points.iloc[0][["serial_fraction_measured", "serial_fraction_all"]]
            label += "; serial fraction {:.3f} measured, {:.3f} with the model".format(*fitted).replace("nan", "not")
        for axis, column in zip(axes, PANELS, strict=True):
            axis.plot(points["ranks"], points[column], "o--", color=f"C{k}", markerfacecolor="white", linewidth=1)
            axis.plot(real["ranks"], real[column], "o-", color=f"C{k}", label=label)
    for axis, name in zip(axes, PANELS.values(), strict=True):
        axis.set(xscale="log", xlabel="ranks", ylabel=name)
        axis.set(**{"yscale": "log"} if axis is axes[0] else {"ylim": (-0.02, 1.05)})
        axis.set_xticks(ranks, list(map(str, ranks)))
        axis.minorticks_off()
    axes[0].set_yticks(ranks, list(map(str, ranks)))
    axes[0].legend(fontsize=8)
    network = table["network"].max()
    note = (
        f"Filled points are measured. Open ones are MODELLED, at {network}." if network else "All points are measured."
    )
    figure.suptitle(f"{TITLES[study].format(side=table['side'].min())}\n{note}")
    return figure
