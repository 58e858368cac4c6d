"""Draws a testbed's results as one picture, with a panel for each experiment."""

import io
import math
from itertools import cycle

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evaluation.testbeds.experiment import Experiment, TrialOutcome
from evaluation.testbeds.results import ExperimentResults, summarise

Arms = dict[str, list[TrialOutcome]]


def plot(results: ExperimentResults) -> bytes:
    """A PNG of the means, with one standard deviation over the seeds around them."""
    played = results.played()
    columns = 2 if len(played) == 4 else min(3, len(played))
    rows = math.ceil(len(played) / columns)
    with rc_context({"text.parse_math": False}), io.BytesIO() as picture:  # A `$` in a name is not TeX.
        figure = Figure(figsize=(max(8, 5.2 * columns), 4 * rows + 0.4), layout="constrained")
        figure.suptitle(f"{results.testbed}, {len(results.seeds)} seed(s). {results.models_label}")
        for place, (experiment, arms) in enumerate(played, 1):
            panel = figure.add_subplot(rows, columns, place, title=experiment.name)
            if experiment.axes:
                panel.set(xlabel=experiment.axes[0], ylabel=experiment.axes[1])
                _draw_curves(panel, experiment, arms)
            else:
                _draw_measures(panel, arms)
            panel.legend(fontsize="small")
        figure.savefig(picture, format="png", dpi=100)
        return picture.getvalue()


def _draw_curves(panel: Axes, experiment: Experiment, arms: Arms) -> None:
    for (name, outcomes), style in zip(arms.items(), cycle(["-", "--", "-."])):
        curves = np.array([outcome.curve for outcome in outcomes])
        steps, mean = np.arange(1, curves.shape[1] + 1), curves.mean(axis=0)
        sd = curves.std(axis=0, ddof=min(1, len(curves) - 1))
        (line,) = panel.plot(steps, mean, style, label=name)
        panel.fill_between(steps, np.maximum(mean - sd, 0), mean + sd, color=line.get_color(), alpha=0.12, linewidth=0)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    if experiment.scale != "linear":
        panel.set(yscale="log", xscale="log" if experiment.scale == "log-log" else "linear")
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")


def _draw_measures(panel: Axes, arms: Arms) -> None:
    width = 0.8 / len(arms)
    for place, (name, outcomes) in enumerate(arms.items()):
        summary = summarise(outcomes)
        means, sds = [each.mean or 0 for each in summary.values()], [each.sd for each in summary.values()]
        bars = panel.bar(np.arange(len(summary)) - 0.4 + (place + 0.5) * width, means, width, yerr=sds, label=name)
        panel.bar_label(bars, fmt="%.3g", fontsize="x-small")
        panel.set_xticks(range(len(summary)), list(summary), fontsize="small")
