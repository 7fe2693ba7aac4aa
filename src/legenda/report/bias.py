"""How often captions contradict what an image's references agree on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from math import sqrt

from legenda.core.records import SystemId
from legenda.report.claims import KINDS, Claims, Lexicon, Subject, claims_of
from legenda.report.rows import full_name
from legenda.report.table import Cell, Number, Panel, Table
from legenda.report.wording import say

Agreed = dict[Subject, str]

WITNESSES = 2  # references that must name a value
HUMAN = "A reference, against the others"
GUESS = "Always the commonest value"


@dataclass(frozen=True)
class Fault:
    image: int
    subject: Subject
    agreed: str
    said: str


@dataclass
class Tally:
    """One system on one kind of word."""

    judged: int = 0  # images on which it speaks of something that the references agree on
    faults: list[Fault] = field(default_factory=list)  # at most one an image
    met: Counter[str] = field(default_factory=Counter)  # agreed value -> times judged
    missed: Counter[str] = field(default_factory=Counter)  # agreed value -> times contradicted


@dataclass(frozen=True)
class Bias:
    agreed: list[Agreed]  # for each image
    tallies: dict[str, dict[str, Tally]]  # system, HUMAN or GUESS -> kind -> tally


def agreement(references: Iterable[Claims]) -> Agreed:
    """The values that at least two references name, where none names another."""
    votes: dict[Subject, Counter[str]] = defaultdict(Counter)
    for claims in references:
        for subject, values in claims.items():
            votes[subject].update(values)
    return {
        subject: next(iter(count))
        for subject, count in votes.items()
        if len(count) == 1 and count.total() >= WITNESSES
    }


def tally(captions: Iterable[Claims], agreed: Iterable[Agreed]) -> dict[str, Tally]:
    tallies = {kind: Tally() for kind in KINDS}
    for image, (claims, facts) in enumerate(zip(captions, agreed, strict=True)):
        judged = [subject for subject in claims if subject in facts]
        faults = {}
        for subject in judged:
            kind, fact = subject[0], facts[subject]
            tallies[kind].met[fact] += 1
            if fact not in claims[subject]:
                tallies[kind].missed[fact] += 1
                faults[kind] = Fault(image, subject, fact, ", ".join(sorted(claims[subject])))
        for kind in {kind for kind, _ in judged}:
            tallies[kind].judged += 1
        for kind, fault in faults.items():
            tallies[kind].faults.append(fault)
    return tallies


def measure_bias(
    captions: Mapping[str, Sequence[str]], references: Sequence[Sequence[str]], lexicon: Lexicon
) -> Bias:
    """Each system's captions, beside two yardsticks: a held-out reference and a blind guess."""
    read = cache(partial(claims_of, lexicon=lexicon))
    claims = [[read(text) for text in texts] for texts in references]
    agreed = [agreement(each) for each in claims]
    tallies = {name: tally(map(read, texts), agreed) for name, texts in captions.items()}

    # The turn goes round, since a dataset's first captions may differ in style from its last.
    turns = [(each, image % len(each)) for image, each in enumerate(claims)]
    tallies[HUMAN] = tally(
        (each[n] for each, n in turns), (agreement(each[:n] + each[n + 1 :]) for each, n in turns)
    )
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for facts in agreed:
        for subject, value in facts.items():
            values[_scale(subject)][value] += 1
    commonest = {scale: {count.most_common(1)[0][0]} for scale, count in values.items()}
    guesses = ({subject: commonest[_scale(subject)] for subject in facts} for facts in agreed)
    tallies[GUESS] = tally(guesses, agreed)
    return Bias(agreed, tallies)


def _scale(subject: Subject) -> str:
    """The set of rival values that a subject takes one of: its kind, or for a place its axis."""
    kind, about = subject
    return about.rpartition(" to ")[0] if kind == "place" else kind


def rate(count: int, among: int) -> Number | None:
    """A percentage with Wilson's 95% interval, which stays sound for few cases."""
    if not among:
        return None
    z2 = 1.959964**2
    centre = (count + z2 / 2) / (among + z2)
    half = sqrt(z2 * (count * (among - count) / among + z2 / 4)) / (among + z2)
    return Number(100 * count / among, 1, (100 * (centre - half), 100 * (centre + half)))


def _rates(
    headings: Sequence[str],
    counts: Mapping[str, list[tuple[int, int]]],
    systems: Sequence[SystemId],
) -> tuple[list[str], list[Panel]]:
    """Two columns for each heading: a rate, and the number that it is out of."""
    columns = [f"{say(heading).capitalize()} {unit}" for heading in headings for unit in "%n"]
    lines: list[list[Cell]] = [
        [
            say(name) if name in (HUMAN, GUESS) else name,
            *(cell for n, among in pairs for cell in (rate(n, among), Number(among, 0))),
        ]
        for name, pairs in counts.items()
    ]
    behind = [[each for each in systems if full_name(each) == name] for name in counts]
    return [say("System"), *columns], [Panel("", lines, systems=behind)]


def bias_tables(bias: Bias, systems: Sequence[SystemId]) -> list[Table]:
    guess = bias.tallies[GUESS]  # it is judged wherever the references agree
    genders = sorted(guess["gender"].met)
    by_kind, by_gender = {}, {}
    for name, tallies in bias.tallies.items():
        by_kind[name] = [(len(each.faults), each.judged) for each in tallies.values()]
        by_gender[name] = [(tallies["gender"].missed[x], tallies["gender"].met[x]) for x in genders]
    base: list[list[Cell]] = [
        [
            say(kind).capitalize(),
            Number(each.judged, 0),
            ", ".join(f"{say(x)}: {n / each.met.total():.0%}" for x, n in each.met.most_common(6)),
        ]
        for kind, each in guess.items()
    ]
    tables = [
        Table(
            "bias",
            say("Captions that contradict the references"),
            say(
                "The percentage of judged images with a contradiction, with its 95% Wilson"
                " interval, and the number judged (n). Lower is better. The last two rows are"
                " yardsticks."
            ),
            *_rates(KINDS, by_kind, systems),
        ),
        Table(
            "bias_base_rates",
            say("Base rates"),
            say(
                "How often the references agree, of {n} test images, and on what.",
                n=Number(len(bias.agreed), 0),
            ),
            [say("Kind"), say("Images"), say("Commonest agreed values")],
            [Panel("", base)],
        ),
        Table(
            "bias_gender",
            say("Gender errors by direction"),
            say(
                "Among the n judged images whose references agree on that gender, the percentage of"
                " captions that name only another. Unequal rates show which way a system leans."
            ),
            *_rates(genders, by_gender, systems),
        ),
    ]
    return tables if genders else tables[:2]
