"""Scenes in words, in two styles: as a Brazilian writes, and as if translated from English."""

from dataclasses import dataclass
from random import Random

from legenda.demo.scenes import Scene, Thing

CAPTIONS = 5  # for each scene and style
FEMININE = {"mulher", "bola", "árvore"}
PLURALS = {
    "homem": "homens",
    "mulher": "mulheres",
    "cão": "cães",
    "azul": "azuis",
    "marrom": "marrons",
}
SIDES = {"left": "à esquerda", "right": "à direita", "front": "na frente", "behind": "atrás"}


@dataclass(frozen=True)
class Style:
    """A source's habits. One is picked from each list, so a repeated entry is a commoner one.

    "a|b" is the singular and the plural. {o} is an adjective's ending, {colour} its agreeing
    colour, and {side} the subjects' side of the prop.
    """

    names: dict[str, list[str]]
    clothes: dict[str, list[str]]
    running: list[str]
    standing: list[str]
    sitting: list[str]
    near: list[str]
    places: dict[str, list[str]]
    sentences: list[str]
    article: float  # how often a single subject has one
    colour: float  # how often a thing's colour is told


NATIVE = Style(
    names={"cachorro": ["cachorro"] * 7 + ["cão"]},
    clothes={"homem": ["de camiseta {colour}"], "mulher": ["de vestido {colour}"]},
    running=["corre|correm", "corre|correm", "correndo"],
    standing=["parad{o}", "parad{o}", "em pé"],
    sitting=["sentad{o}"],
    near=["perto", "perto", "{side}"],
    places={
        "grama": ["na grama", "na grama", "no gramado"],
        "praia": ["na praia", "na praia", "na areia"],
        "neve": ["na neve"],
        "rua": ["na rua", "na rua", "no asfalto"],
    },
    sentences=["{who} {does} {where} {near}"] * 4
    + ["{who} {does} {where}", "{who} {does} {near}", "{who} {where} {near}"],
    article=0.65,
    colour=0.8,
)
TRANSLATED = Style(
    names={"cachorro": ["cão"] * 3 + ["cachorro"]},
    clothes={
        "homem": [
            "vestindo uma camisa {colour}|vestindo camisas {colours}",
            "com uma camisa {colour}|com camisas {colours}",
        ],
        "mulher": [
            "usando um vestido {colour}|usando vestidos {colours}",
            "em um vestido {colour}|em vestidos {colours}",
        ],
    },
    running=["está correndo|estão correndo"] * 3 + ["correndo"],
    standing=["está em pé|estão em pé"] * 2 + ["está de pé|estão de pé"],
    sitting=["está sentad{o}|estão sentad{o}"],
    near=["próxim{o}", "próxim{o}", "perto", "{side}"],
    places={
        "grama": ["em um campo", "em um campo", "na grama"],
        "praia": ["em uma praia", "em uma praia", "na praia"],
        "neve": ["na neve", "na neve", "em um campo nevado"],
        "rua": ["em uma rua", "em uma rua", "na rua"],
    },
    sentences=["{who} {does} {near} {where}"] * 5 + ["{who} {does} {where}"],
    article=1.0,
    colour=0.85,
)
STYLES = {"native": NATIVE, "translated": TRANSLATED}


def describe(scene: Scene, style: Style, random: Random) -> list[str]:
    """Five captions, all true of the scene, and different where they can be."""
    captions: dict[str, None] = {}
    for _ in range(4 * CAPTIONS):
        captions[caption(scene, style, random)] = None
        if len(captions) == CAPTIONS:
            break
    # A bare scene may not have five things to be said of it.
    return (list(captions) * CAPTIONS)[:CAPTIONS]


def caption(scene: Scene, style: Style, random: Random) -> str:
    subject, plural = scene.subjects[0], len(scene.subjects) > 1
    feminine = subject.noun in FEMININE

    def pick(phrases: list[str], **fields: str | None) -> str:
        phrase = random.choice(phrases).split("|")[-plural]
        return phrase.format(o=_agree("o", feminine, plural), **fields)

    who = [_agree(pick(style.names.get(subject.noun, [subject.noun])), False, plural)]
    if random.random() < style.article or plural:
        who.insert(0, pick(["uma|duas" if feminine else "um|dois"]))
    if random.random() < style.colour:
        if subject.noun in style.clothes:
            shirt = subject.noun == "homem"  # "camisa" is feminine, "vestido" masculine
            colour, colours = (_agree(subject.colour, shirt, many) for many in (False, True))
            who.append(pick(style.clothes[subject.noun], colour=colour, colours=colours))
        else:
            who.append(_agree(subject.colour, feminine, plural))

    near = ""
    if scene.prop and scene.side:
        link = pick(style.near, side=SIDES[scene.side])
        prop = _prop(scene.prop, coloured=random.random() < style.colour)
        near = f"{link} {'a' if link.startswith('próxim') else 'de'} {prop}"

    resting = style.sitting if subject.noun == "cachorro" else style.standing
    sentence = random.choice(style.sentences).format(
        who=" ".join(who),
        does=pick(style.running if scene.running else resting),
        where=pick(style.places[scene.place]),
        near=near,
    )
    return " ".join(sentence.split()).capitalize() + "."


def _prop(prop: Thing, coloured: bool) -> str:
    feminine = prop.noun in FEMININE
    name = f"{'uma' if feminine else 'um'} {prop.noun}"
    if coloured and prop.noun != "árvore":
        return f"{name} {_agree(prop.colour, feminine, False)}"
    return name


def _agree(word: str, feminine: bool, plural: bool) -> str:
    if feminine and word.endswith("o"):
        word = word[:-1] + "a"
    return PLURALS.get(word, word + "s") if plural else word
