"""The budget study: how the score grows with the number of images captioned in one source."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.ticker import FuncFormatter

from legenda.core.files import write_csv
from legenda.metrics.bootstrap import interval
from legenda.metrics.registry import TITLES
from legenda.metrics.results import Comparison, Result, compare, resampled_scores
from legenda.report.rows import metric_columns, metrics_of, signatures_of, systems_of
from legenda.report.study import Study
from legenda.report.style import COLOURS, GREY, Gallery
from legenda.report.summary import Finding
from legenda.report.table import Number, Panel, Table
from legenda.report.wording import OWN, in_words, say, say_name, say_number

ENOUGH = 0.5  # the sentence names the smallest budget that recovers this share of the drop


def _images(result: Result) -> int:
    return result.id.budget or 0


@dataclass(frozen=True)
class Curves:
    combined: list[Result]  # with the other sources, from 0 images upwards
    alone: list[Result]
    whole: Result  # the same recipe on all of the source, which the drop is measured from
    size: int  # of the source's training split
    resamples: int

    @classmethod
    def of(cls, study: Study) -> "Curves | None":
        if not (results := [each for each in study.budget if each.protocol == study.protocol]):
            return None
        source = results[0].tested_on
        alone = [each for each in results if each.id.sources == (source,)]
        splits = {(line.source, line.split): line.images for line in study.summary.table2}
        own = next(each for each in study.systems if (each.name, each.source) == (OWN, source))
        size = splits[source, "train"]
        whole = next((each for each in alone if _images(each) == size), study.result(own, source))
        combined = [each for each in results if each not in alone]
        return cls(combined, alone, whole, size, study.scoring.resamples)

    @property
    def source(self) -> str:
        return self.whole.tested_on

    @property
    def others(self) -> tuple[str, ...]:
        return self.combined[0].id.sources if self.combined else ()

    @cached_property
    def metric(self) -> str:
        return metrics_of([self.whole])[0]

    @property
    def series(self) -> dict[tuple[str, ...], list[Result]]:
        """By the sources that each curve learns from."""
        curves = [((self.source, *self.others), self.combined), ((self.source,), self.alone)]
        return {sources: results for sources, results in curves if results}

    def title(self, sources: tuple[str, ...]) -> str:
        if len(sources) == 1:
            return say("{source} captions alone", source=say_name(self.source))
        others = in_words(map(say_name, self.others))
        return say("with all the {others} captions", others=others)


def write_budget_csv(study: Study, path: Path) -> None:
    curves, metrics = Curves.of(study), metric_columns(study.rows)
    lines = [
        [_images(result), "+".join(sources), *map(result.scores.get, metrics)]
        for sources, results in (curves.series if curves else {}).items()
        for result in results
    ]
    write_csv(path, [["images", "trained_on", *metrics], *lines])


def budget_finding(curves: Curves) -> Finding:
    metric, source = TITLES[curves.metric], say_name(curves.source)
    if len(curves.combined) < 2:
        return (
            say("This study cannot tell how many captioned images recover the drop."),
            say("That takes a second source, and a number above 0 in budget.images."),
        )
    none, *some = curves.combined
    [drop] = compare([(curves.whole, none)], [curves.metric], curves.resamples)
    gains = compare([(each, none) for each in some], [curves.metric], curves.resamples)
    sure = [gain for gain in gains if gain.significant and gain.difference > 0]
    evidence = say(
        "{metric} is {none} with no {source} captions, and {whole} with those of all {size}"
        " images.",
        metric=metric,
        source=source,
        none=Number(none.scores[curves.metric], 1),
        whole=Number(curves.whole.scores[curves.metric], 1),
        size=Number(curves.size, 0),
    )
    if drop.difference <= 0 or not drop.significant:
        if drop.difference > 0:  # too few test images are no sign that nothing is lost
            headline = say("This study cannot tell how many captioned images recover the drop.")
        else:
            headline = say(
                "The test images show no drop that {source} captions could recover.", source=source
            )
        return headline, f"{evidence} {_gain(sure[0] if sure else gains[-1])}"
    if not sure:
        headline = say(
            "The test images cannot tell whether {source} captions for {n} images recover any of"
            " the drop.",
            source=source,
            n=Number(_images(some[-1]), 0),
        )
        return headline, f"{evidence} {_gain(gains[-1])}"

    gain = next((each for each in sure if each.difference >= ENOUGH * drop.difference), sure[-1])
    drawn = resampled_scores([gain.first, none, curves.whole], [curves.metric], curves.resamples)
    # A resample without a drop bounds nothing, so its share is as far out as can be.
    drops = np.maximum(drawn[curves.whole] - drawn[none], 1e-9)
    low, _ = interval(((drawn[gain.first] - drawn[none]) / drops)[0])
    headline = say(
        "With {source} captions for {n} images, the model recovers {share} of the drop.",
        source=source,
        n=Number(_images(gain.first), 0),
        share=_percent(gain.difference / drop.difference),
    )
    bounds = say("By the 95% interval, it recovers at least {low} of it.", low=_percent(low))
    return headline, f"{evidence} {_gain(gain)} {bounds}"


def _percent(share: float) -> str:
    """More than the whole drop can be recovered, since the other sources teach something too."""
    return say("all") if share >= 1 else say_number(max(share, 0), ".0%")


def _gain(gain: Comparison) -> str:
    points = Number(gain.difference, 1, gain.interval)
    values = {"n": Number(_images(gain.first), 0), "points": f"{points} {points.bounds}"}
    if gain.significant:
        return say("{n} images change it by {points}.", **values)
    return say("{n} images change it by {points}, which is not significant.", **values)


def budget_table(curves: Curves) -> Table:
    metrics = metrics_of([curves.whole])
    panels = [
        Panel(
            curves.title(sources),
            [
                [Number(_images(r), 0), *(Number(r.scores[m], 2, r.intervals[m]) for m in metrics)]
                for r in results
            ],
            signatures_of(results),
            systems_of(results),
        )
        for sources, results in curves.series.items()
    ]
    columns = [say("Images"), *(TITLES[metric] for metric in metrics)]
    return Table(
        "budget", say("Scores by budget"), _note(curves), columns, panels, say("Trained on")
    )


def _note(curves: Curves) -> str:
    return say(
        "Your own model’s recipe, scored against the {source} references of {n} test images, with"
        " 95% intervals.",
        source=say_name(curves.source),
        n=Number(len(curves.whole.image_ids), 0),
    )


def draw_budget(gallery: Gallery, curves: Curves) -> None:
    metric, source = curves.metric, say_name(curves.source)
    sizes = sorted({_images(each) for each in curves.combined + curves.alone})
    title = say("How many images need {source} captions?", source=source)
    with gallery.plot("budget", 4.2, title, _note(curves)) as figure:
        axes = figure.add_subplot()
        for (sources, results), colour in zip(curves.series.items(), COLOURS, strict=False):
            x, scores = list(map(_images, results)), [each.scores[metric] for each in results]
            low, high = zip(*(each.intervals[metric] for each in results), strict=True)
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.errorbar(
                x,
                scores,
                np.abs(np.subtract([low, high], scores)),
                fmt="o-",
                color=colour,
                elinewidth=0.7,
                label=curves.title(sources),
            )
        whole = say(
            "with the {source} captions of all {n} images", source=source, n=Number(curves.size, 0)
        )
        axes.axhline(curves.whole.scores[metric], color=GREY, linestyle="--", label=whole)
        # Logarithmic, but with a place for 0.
        first = min(filter(None, sizes), default=1)
        axes.set_xscale("symlog", linthresh=first, linscale=0.4)
        axes.set_xlim(-0.15 * first, 1.2 * max(sizes[-1], 1))
        axes.set_xticks(sizes)
        axes.set_xticks([], minor=True)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: say_number(x, ",.0f")))
        axes.set(
            xlabel=say("training images with {source} captions", source=source),
            ylabel=TITLES[metric],
        )
        axes.set_ylim(bottom=0)
        axes.grid()
        figure.legend(loc="outside lower center", ncols=2)
