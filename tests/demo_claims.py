"""Reads what a caption claims of a drawn scene, without the code that writes the captions."""

import re
from dataclasses import replace

from legenda.demo.scenes import PLACES, PROPS, SUBJECTS

COLOURS = {
    "vermelho": r"vermelh[oa]s?",
    "azul": "azul|azuis",
    "amarelo": r"amarel[oa]s?",
    "roxo": r"rox[oa]s?",
    "preto": "pretos?",
    "branco": "brancos?",
    "marrom": "marrom|marrons",
}
PROP = "bola|guarda-chuva|carro|árvore"
WORDS = {
    "subject": {
        "homem": "homem|homens",
        "mulher": "mulher(es)?",
        "cachorro": "cachorros?|cão|cães",
    },
    "count": {2: "^dois|^duas", 1: "^uma?|^homem|^mulher|^cachorro|^cão"},
    "running": {True: "correm?|correndo", False: "parad[oa]s?|pé|sentados?"},
    "place": {
        "grama": "grama(do)?|campo(?! nevado)",
        "praia": "praia|areia",
        "neve": "neve|nevado",
        "rua": "rua|asfalto",
    },
    "prop": {noun: noun for noun in PROP.split("|")},
    "side": {"left": "esquerda", "right": "direita", "front": "frente", "behind": "atrás"},
    "subject colour": {name: f"({word})(?=.*<)" for name, word in COLOURS.items()},
    "prop colour": {name: f"({PROP})< ({word})" for name, word in COLOURS.items()},
}


def truth(scene):
    subject, prop = scene.subjects[0], scene.prop
    return {
        "subject": subject.noun,
        "count": len(scene.subjects),
        "running": scene.running,
        "place": scene.place,
        "prop": prop and prop.noun,
        "side": scene.side,
        "subject colour": subject.colour,
        "prop colour": prop and prop.colour,
    }


def verdicts(caption, scene):
    """Topic -> whether the caption is right, for the topics that it speaks of."""
    text, marked = re.subn(f"({PROP})", r"\1<", caption.lower())  # "<" ends the subject's part
    text += "" if marked else "<"
    found = {}
    for topic, true in truth(scene).items():
        if said := {key for key, word in WORDS[topic].items() if re.search(rf"\b({word})\b", text)}:
            found[topic] = said == {true}
    return found


def altered(scene, topic, random):
    """The scene with one fact changed."""

    def other(choices, present):
        return random.choice([choice for choice in choices if choice != present])

    first = scene.subjects[0]
    match topic:
        case "place":
            return replace(scene, place=other(PLACES, scene.place))
        case "count":
            return replace(scene, subjects=(first,) * (3 - len(scene.subjects)))
        case "subject":
            noun = other(SUBJECTS, first.noun)
            colour = first.colour if first.colour in SUBJECTS[noun] else SUBJECTS[noun][0]
            first = replace(first, noun=noun, colour=colour)
        case "subject colour":
            first = replace(first, colour=other(SUBJECTS[first.noun], first.colour))
        case "prop":
            noun = other(PROPS, scene.prop.noun)
            colour = scene.prop.colour if scene.prop.colour in PROPS[noun] else PROPS[noun][0]
            return replace(scene, prop=replace(scene.prop, noun=noun, colour=colour))
    return replace(scene, subjects=(first,) * len(scene.subjects))
