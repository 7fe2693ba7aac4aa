"""Scenes as pictures."""

from collections.abc import Callable
from functools import cache
from random import Random

from PIL import Image, ImageDraw, ImageOps

from legenda.demo.scenes import SIZE, SPRITE, Scene

ZOOM = 4  # Pillow's shapes have hard edges, so they are drawn large and shrunk
HORIZON = 22

INKS = {
    "vermelho": "#e0312d",
    "azul": "#1f66e0",
    "amarelo": "#ffd014",
    "roxo": "#9637c4",
    "verde": "#1c6e35",
    "preto": "#26242a",
    "branco": "#ffffff",
    "marrom": "#8f5324",
}
SKIN, DARK, WOOD, GLASS = "#e3a777", "#2b2d3a", "#6b4423", "#c9f0ff"
# Place -> sky, far band, ground, marks on the ground.
LANDS = {
    "grama": ("#a8dcf7", "#6db862", "#93d16f", "#7cc05c"),
    "praia": ("#bde8fb", "#38b2cf", "#f3e0b0", "#e4cb93"),
    "neve": ("#b4c3dc", "#f6f9ff", "#dbe7f5", "#f6f9ff"),
    "rua": ("#f7dcc0", "#c4b5b0", "#92969e", "#b9bcc2"),
}


class Pen:
    """Draws on a square canvas, in the pixels of the finished picture."""

    def __init__(self, size: int) -> None:
        self._canvas = Image.new("RGBA", (size * ZOOM, size * ZOOM))
        self._draw = ImageDraw.Draw(self._canvas)

    def oval(self, ink: str, *box: float) -> None:
        self._draw.ellipse(_zoomed(box), ink)

    def slab(self, ink: str, *box: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle(_zoomed(box), radius * ZOOM, ink)

    def dome(self, ink: str, *box: float) -> None:
        self._draw.pieslice(_zoomed(box), 180, 360, ink)

    def shape(self, ink: str, *points: float) -> None:
        self._draw.polygon(_zoomed(points), ink)

    def line(self, ink: str, width: float, *points: float) -> None:
        self._draw.line(_zoomed(points), ink, round(width * ZOOM), joint="curve")

    def picture(self) -> Image.Image:
        return self._canvas.reduce(ZOOM)


def _zoomed(numbers: tuple[float, ...]) -> list[int]:
    return [round(number * ZOOM) for number in numbers]


def draw(scene: Scene) -> Image.Image:
    picture = _backdrop(scene.place, scene.backdrop).copy()
    for thing in sorted(scene.things, key=lambda thing: thing.top):
        sprite = _sprite(thing.noun, thing.colour, scene.running, scene.mirrored)
        picture.paste(sprite, thing.box, sprite)
    return picture


@cache
def _backdrop(place: str, seed: str) -> Image.Image:
    random, pen = Random(seed), Pen(SIZE)
    sky, far, ground, mark = LANDS[place]
    pen.slab(sky, 0, 0, SIZE, HORIZON)
    for x in random.sample(range(0, SIZE, 12), 2):
        y = random.uniform(2, 6)
        pen.oval("white", x, y + 1.5, x + 15, y + 6)
        pen.oval("white", x + 3, y - 0.5, x + 11, y + 5)
    for x in range(-random.randrange(16), SIZE, 16):
        top = random.uniform(9, 16)
        match place:
            case "grama":
                pen.oval(far, x - 8, top + 2, x + 24, HORIZON + 12)
            case "praia":
                pen.slab(far, x, 13, x + 16, HORIZON)
                pen.line("white", 0.5, x, top / 2 + 11, x + 6, top / 2 + 11)
            case "neve":
                pen.shape(far, x - 6, HORIZON, x + 8, top - 2, x + 22, HORIZON)
            case "rua":
                pen.slab(far, x, top - 3, x + 13, HORIZON)
                pen.line(sky, 2, x + 3, top + 1, x + 10, top + 1)
    pen.slab(ground, 0, HORIZON, SIZE, SIZE)
    if place == "rua":
        for x in range(-random.randrange(20), SIZE, 20):
            pen.line(mark, 2, x, 58, x + 11, 58)
    else:
        for _ in range(16):
            x, y = random.randrange(SIZE), random.randrange(HORIZON + 2, SIZE)
            pen.oval(mark, x, y, x + 4, y + 1.5)
    return pen.picture().convert("RGB")


@cache
def _sprite(noun: str, colour: str, running: bool, mirrored: bool) -> Image.Image:
    pen = Pen(SPRITE)
    pen.oval("#00000024", 5, 28.5, 27, 32)  # the shadow
    PAINTERS[noun](pen, INKS[colour], running)
    return ImageOps.mirror(pen.picture()) if mirrored else pen.picture()


def _limbs(pen: Pen, legs: str, running: bool) -> None:
    if running:
        pen.line(legs, 3.4, 2, 24, 10, 27, 16, 20, 24, 23, 27, 30)
        pen.line(SKIN, 2.4, 4, 17, 7, 12, 16, 11, 24, 15, 29, 10)
    else:
        pen.line(legs, 3.4, 13.5, 31, 13.5, 20, 18.5, 20, 18.5, 31)
        pen.line(SKIN, 2.4, 8.5, 21, 10, 11, 22, 11, 23.5, 21)


def _face(pen: Pen, hair: str) -> None:
    pen.oval(SKIN, 11.5, 1, 20.5, 10)
    pen.dome(hair, 11.2, 0, 20.8, 7.5)
    for x in (14.2, 17.6):
        pen.oval(DARK, x, 5, x + 1, 6)


def _man(pen: Pen, ink: str, running: bool) -> None:
    _limbs(pen, DARK, running)
    pen.slab(ink, 8, 9.5, 24, 14, radius=2)
    pen.slab(ink, 10.5, 10, 21.5, 21, radius=1)
    _face(pen, DARK)


def _woman(pen: Pen, ink: str, running: bool) -> None:
    hair = "#b5501e"
    pen.slab(hair, 8.5, 0, 23.5, 14, radius=6)
    _limbs(pen, SKIN, running)
    pen.shape(ink, 12, 10, 20, 10, 19.5, 15, 25, 25, 7, 25, 12.5, 15)
    _face(pen, hair)


def _dog(pen: Pen, ink: str, running: bool) -> None:
    if running:
        pen.line(ink, 2.8, 1, 29, 9, 20, 20, 20, 30, 28)
        pen.line(ink, 2.8, 8, 29, 10, 20, 19, 20, 22, 29)
        pen.line(ink, 2, 7, 17, 1, 10)
        pen.slab(ink, 5, 14, 24, 23, radius=4.5)
        x, y = 19, 7
    else:
        pen.line(ink, 2, 9, 29, 4, 26, 3, 21)
        pen.oval(ink, 7, 18, 19, 31)
        pen.shape(ink, 9, 21, 15, 10, 22, 10, 22, 31, 18.5, 31, 18, 24)
        x, y = 14, 3
    pen.oval(ink, x, y, x + 9, y + 10)
    pen.slab(ink, x + 5, y + 4, x + 12, y + 9, radius=2)
    pen.oval("#54382a", x - 1, y, x + 3, y + 9)
    pen.oval("#85808a", x + 5, y + 2.5, x + 6.5, y + 4)
    pen.oval("black", x + 10.5, y + 4, x + 12.8, y + 6.2)


def _ball(pen: Pen, ink: str, running: bool) -> None:
    pen.oval(ink, 6, 10, 26, 30)
    pen.line("white", 2.4, 6.5, 18, 11, 21, 16, 22, 21, 21, 25.5, 18)
    pen.oval("white", 11, 13, 14, 15)


def _umbrella(pen: Pen, ink: str, running: bool) -> None:
    pen.line(WOOD, 1.6, 16, 0, 16, 28, 14.5, 30, 12, 30, 10.5, 27.5)
    pen.dome(ink, 1, 2, 31, 28)
    for x in (10, 22):
        pen.line("white", 0.6, 16, 2, (x * 3 + 16) / 4, 7, x, 15)


def _car(pen: Pen, ink: str, running: bool) -> None:
    pen.shape(ink, 4, 17, 8, 7, 21, 7, 27, 17)
    pen.slab(ink, 0.5, 15.5, 31.5, 26, radius=3)
    pen.shape(GLASS, 7.5, 15.5, 10, 9, 20, 9, 23.5, 15.5)
    pen.line(ink, 1.2, 15, 8, 15, 16)
    for x in (4, 20):
        pen.oval(DARK, x, 22, x + 8.5, 30.5)
        pen.oval(GLASS, x + 3, 25, x + 5.5, 27.5)


def _tree(pen: Pen, ink: str, running: bool) -> None:
    pen.slab(WOOD, 13.5, 16, 18.5, 31)
    for x, y in ((2, 7), (15, 7), (8.5, 0)):
        pen.oval(ink, x, y, x + 15, y + 15)


PAINTERS: dict[str, Callable[[Pen, str, bool], None]] = {
    "homem": _man,
    "mulher": _woman,
    "cachorro": _dog,
    "bola": _ball,
    "guarda-chuva": _umbrella,
    "carro": _car,
    "árvore": _tree,
}
