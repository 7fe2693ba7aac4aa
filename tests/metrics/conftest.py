import random
import sys

import pytest

SLOTS = [
    ["Um homem", "Uma mulher", "Um cachorro", "Dois meninos", "O avô", "A avó", "Duas meninas"],
    ["corre", "correndo", "pula", "pulam", "descansa", "brinca", "brincando"],
    ["na praia", "na grama", "no parque", "na rua, de dia", "na neve", "em uma ponte"],
    ["", "com uma bola", "com um guarda-chuva azul", "com uma bola e com uma corda", "de chapéu"],
]


@pytest.fixture(scope="session")
def corpus():
    """corpus(images, systems) gives references (2 to 5 an image) and each system's predictions."""

    def make(images=24, systems=1, seed=0):
        rng = random.Random(seed)

        def describe(scene):
            parts = (
                part if rng.random() < 0.7 else rng.choice(slot)
                for part, slot in zip(scene, SLOTS, strict=True)
            )
            return " ".join(parts).strip() + "."

        scenes = {f"{i}.png": [rng.choice(slot) for slot in SLOTS] for i in range(images)}
        references = {i: [describe(s) for _ in range(rng.randint(2, 5))] for i, s in scenes.items()}
        return references, *({i: describe(s) for i, s in scenes.items()} for _ in range(systems))

    return make


@pytest.fixture
def legenda(monkeypatch, capsys):
    """Runs `legenda score` in this process, and gives its standard output."""
    from legenda.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["legenda", "score", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        if stopped.value.code:
            raise stopped.value
        return capsys.readouterr().out

    return run
