"""The tables about the data and the captions: Table 2, caption health, vocabulary and cost."""

from statistics import fmean

from legenda.metrics.health import TITLES
from legenda.metrics.results import Result
from legenda.metrics.tokens import words
from legenda.report.published import published_lengths
from legenda.report.rows import full_name, system_name, systems_of, tested_on_name
from legenda.report.study import Study
from legenda.report.table import Cell, Number, Panel, Table
from legenda.report.wording import say, say_name


def table2(study: Study) -> Table:
    digits = {"images": 0, "mean_length": 1, "std_length": 1, "distinct_words": 0}
    published = published_lengths(study)
    panels = {source: Panel(say_name(source), []) for source in study.sources}
    for stats in study.summary.table2:
        source, split = stats.source, stats.split
        line: list[Cell] = [
            say(split),
            *(Number(getattr(stats, key), n) for key, n in digits.items()),
        ]
        if published:
            length = published[source][split] if source in published else None
            line.append(Number(length[0], 1, sd=length[1]) if length else None)
        panels[source].rows.append(line)
    columns = [say("Split"), say("Images"), say("Mean length"), say("SD"), say("Distinct words")]
    return Table(
        "table2",
        say("Table 2. The caption sources"),
        say("Lengths are in words, without punctuation."),
        columns + ([say("Length in the paper")] if published else []),
        list(panels.values()),
        say("Source"),
    )


def cut_table(study: Study) -> Table:
    lines: list[list[Cell]] = [
        [
            cut.decoder,
            say_name(cut.source),
            Number(cut.max_tokens, 0),
            Number(100 * cut.cut / cut.captions, 1),
        ]
        for cut in study.summary.cuts
    ]
    note = say("The share of each source's captions that a decoder's token limit shortens.")
    columns = [say("Decoder"), say("Source"), say("Token limit"), say("Cut short %")]
    return Table("cuts", say("Captions cut short in training"), note, columns, [Panel("", lines)])


def health_table(study: Study) -> Table:
    """The figures that do not depend on the references."""
    keys = [key for key in TITLES if key != "unseen_words"]

    def line(name: str, result: Result) -> list[Cell]:
        cells: list[Cell] = [name]
        for key in keys:
            # Scores that an earlier release stored lack the newer figures.
            value, scale = result.health.get(key), 100 if key.endswith("_share") else 1
            cells.append(
                None if value is None else Number(value * scale, int(key != "distinct_words"))
            )
        return [*cells, Number(result.empty, 0)]

    first = study.sources[0]
    lines = [line(full_name(s), study.result(s, s.source or first)) for s in study.systems]
    people = [row for row in study.rows if row.id.kind == "human"]
    lines += [line(f"{system_name(row.id)}, {say_name(row.tested_on)}", row) for row in people]
    titles = [
        f"{say(TITLES[key])} %" if key.endswith("_share") else say(TITLES[key]) for key in keys
    ]
    return Table(
        "health",
        say("Caption health"),
        say(
            "A dangling word is an article, preposition or conjunction: the sign of a cut-off"
            " caption. Empty captions score 0. A VLM's refusals and, by default, cut-off answers"
            " are empty."
        ),
        [say("System"), *titles, say("Empty")],
        [Panel("", lines, systems=[[each] for each in study.systems] + systems_of(people))],
    )


def vocabulary_table(study: Study) -> Table:
    """The comparison of the paper's section 5.2."""
    said = {system: list(map(words, study.captions(system))) for system in study.systems}
    panels = []
    for source, references in study.references.items():
        known = [{word for text in texts for word in words(text)} for texts in references]
        panel = Panel(tested_on_name(source), [])
        for system in study.systems:
            if system.source in ("", source):
                health = study.result(system, source).health
                new = fmean(
                    len(set(caption) - seen)
                    for caption, seen in zip(said[system], known, strict=True)
                    if seen
                )
                length, distinct, unseen = (
                    health[key] or 0 for key in ("mean_length", "distinct_words", "unseen_words")
                )
                cells = [Number(length, 1), Number(new, 1), Number(distinct, 0), Number(unseen, 0)]
                name = full_name(system) if system.style else system_name(system)
                panel.rows.append([name, *cells])
                panel.systems.append([system])
        panels.append(panel)
    return Table(
        "vocabulary",
        say("Vocabulary"),
        say(
            "As in the paper's section 5.2. A new word is in none of that image's references, so"
            " the lexical metrics count it as an error even when it is true of the image."
        ),
        [
            say("System"),
            say("Words a caption"),
            say("New words a caption"),
            say("Distinct words"),
            say(TITLES["unseen_words"]),
        ],
        panels,
        say("References"),
    )


def timing_note() -> str:
    return say(
        "Times are from the machine that ran each stage. A trained model is timed warm, on its GPU"
        " or on one core of the CPU. A zero-shot model has the median time of its answers."
    )


def cost_table(study: Study) -> Table:
    def number(value: float | None, unit: float, digits: int) -> Cell:
        return None if value is None else Number(value / unit, digits)

    lines: list[list[Cell]] = [
        [
            full_name(system),
            number(info.parameters, 1e6, 2),
            number(info.seconds_per_image, 1e-3, 1),
            number(info.run.seconds if info.run else None, 1, 0),
            number(info.run.best_epoch if info.run else None, 1, 0),
        ]
        for system, predictions in study.predictions.items()
        for info in [predictions.info]
    ]
    return Table(
        "cost",
        say("Size and speed"),
        f"{timing_note()} {say('A dash is unknown or does not apply.')}",
        [
            say("System"),
            say("Parameters (millions)"),
            say("ms an image"),
            say("Training (s)"),
            say("Best epoch"),
        ],
        [Panel("", lines, systems=[[each] for each in study.systems])],
    )
