"""What a scene holds: a place, one or two subjects and, mostly, a prop beside them."""

from dataclasses import dataclass
from random import Random

SIZE = 96  # of a picture, in pixels
SPRITE = 32  # of a thing's box
STEP = 16  # things stand on a grid of this pitch,
JITTER = 2  # give or take this much

PLACES = ("grama", "praia", "neve", "rua")
PAINTS = ("vermelho", "azul", "amarelo", "roxo")
FURS = ("preto", "branco", "marrom")
# Noun -> the colours that it comes in. A person's colour is that of their clothes.
SUBJECTS = {"homem": PAINTS, "mulher": PAINTS, "cachorro": FURS}
PROPS = {"bola": PAINTS, "guarda-chuva": PAINTS, "carro": PAINTS, "árvore": ("verde",)}
# Where the subjects are, as the viewer sees them from the prop.
SIDES = ("left", "right", "front", "behind")


@dataclass(frozen=True)
class Thing:
    noun: str
    colour: str
    left: int
    top: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, in pixels."""
        return self.left, self.top, self.left + SPRITE, self.top + SPRITE


@dataclass(frozen=True)
class Scene:
    place: str
    subjects: tuple[Thing, ...]  # one, or two alike
    running: bool
    prop: Thing | None
    side: str | None
    mirrored: bool
    backdrop: str  # seeds the clouds and the marks on the ground

    @property
    def things(self) -> tuple[Thing, ...]:
        return (*self.subjects, self.prop) if self.prop else self.subjects


def invent_scenes(count: int, seed: str) -> list[Scene]:
    """Distinct scenes. Two seeds share none, since each has backdrops of its own."""
    random = Random(seed)
    scenes: dict[Scene, None] = {}
    while len(scenes) < count:
        scenes[_invent(random, backdrop=f"{seed}-{random.randrange(16)}")] = None
    return list(scenes)


def _invent(random: Random, backdrop: str) -> Scene:
    count = 2 if random.random() < 0.3 else 1
    side = random.choice(SIDES) if random.random() < 0.85 else None
    corners = _lay_out(random, count, side)
    noun = random.choice(list(SUBJECTS))
    colour = random.choice(SUBJECTS[noun])
    prop = random.choice(list(PROPS))
    return Scene(
        place=random.choice(PLACES),
        subjects=tuple(Thing(noun, colour, *corner) for corner in corners[:count]),
        running=random.random() < 0.5,
        prop=Thing(prop, random.choice(PROPS[prop]), *corners[-1]) if side else None,
        side=side,
        mirrored=random.random() < 0.5,
        backdrop=backdrop,
    )


def _lay_out(random: Random, count: int, side: str | None) -> list[tuple[int, int]]:
    """The top left corners of the subjects and then of the prop, all on the ground."""
    corners = [(index * SPRITE, 0) for index in range(count)]
    if side:
        along = random.choice((-STEP, 0, STEP))
        middle = (count - 1) * STEP
        beside = {
            "left": (count * SPRITE, along),
            "right": (-SPRITE, along),
            "front": (middle + along, -SPRITE),
            "behind": (middle + along, SPRITE),
        }
        corners.append(beside[side])
    last = SIZE - SPRITE

    def scatter(offsets: tuple[int, ...], first: int) -> list[int]:
        start = random.randrange(first - min(offsets), last - max(offsets) + 1, STEP)
        shaken = (start + offset + random.randint(-JITTER, JITTER) for offset in offsets)
        return [min(max(position, 0), last) for position in shaken]

    across, down = zip(*corners, strict=True)
    return list(zip(scatter(across, 0), scatter(down, STEP), strict=True))
