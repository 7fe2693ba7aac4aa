"""Where the pipeline keeps its files, from the project's top. dvc.yaml names the same places."""

from pathlib import Path

from legenda.core.files import cache_folder
from legenda.core.records import RunRecord, SystemId

PARAMS = Path("params.yaml")
LOCK = Path("dvc.lock")
CHECKED = Path("data/checked")
CODE_PINS = Path("data/pins/code")
INPUT_PINS = Path("data/pins/inputs")
PARAM_PINS = Path("data/pins/params")
TEST_IMAGES_PIN = INPUT_PINS / "test-images"
PARENT_PIN = INPUT_PINS / "parent"
SEEN_PIN = INPUT_PINS / "seen-by-parent"

# One level down, since data/images and data/captions look like the place for a user's dataset.
IMAGES = Path("data/images/packed")
CAPTIONS = Path("data/captions/tables")
TRANSLATIONS = Path("data/.translations")
TEXT_ONLY = Path("data/.text")
VALIDATED = Path("data/validated")

MODELS = Path("models")
PRETRAINED = MODELS / "pretrained"
WATCHED = PRETRAINED / ".watched"
TRAINED = MODELS / ".trained"
PREDICTIONS = Path("data/predictions")
BASELINES = PREDICTIONS / "study"
SCORES = Path("data/scores")

REPORTS = Path("reports")
DATA_DOCS = REPORTS / "validation"
DESCRIBED = REPORTS / "describe"
EXPLAINED = REPORTS / "attention"
METRICS = REPORTS / "metrics.json"
SUMMARY = REPORTS / "summary.json"

# No input of the user's may lie in one of these, or hold one.
RESERVED = [
    IMAGES.parent,
    CAPTIONS.parent,
    TEXT_ONLY,
    VALIDATED,
    CODE_PINS.parent,
    TRAINED,
    *(MODELS / lane for lane in ("own", "study", "budget")),
    *(PREDICTIONS / lane for lane in ("own", "models", "budget")),
]


def validated(source: str) -> Path:
    return VALIDATED / f"{source}.json"


def translations(source: str) -> Path:
    return TRANSLATIONS / f"{source}.json"


def text_only(source: str) -> Path:
    return TEXT_ONLY / f"{source}.json"


def source_pin(source: str) -> Path:
    """Of the source's training and validation splits."""
    return INPUT_PINS / "sources" / source


def _name(system: SystemId) -> str:
    return system.source if system.name == "own" else system.key


def trained(system: SystemId) -> Path:
    """What a training leaves. It is hidden, since DVC clears it without asking."""
    pair = "" if system.name == "own" else system.name
    return TRAINED / system.lane / pair / system.source


def training_state(record: RunRecord) -> Path:
    return cache_folder("training") / f"{record.training}.pt"


def lane_models(lane: str) -> Path:
    return MODELS / lane


def model(system: SystemId) -> Path:
    """The checkpoint that was scored, for users to load."""
    return lane_models(system.lane) / _name(system)


def lane_predictions(lane: str) -> Path:
    """Those of the lane's models. One stage writes them all, so the baselines' lie apart."""
    return PREDICTIONS / ("models" if lane == "study" else lane)


def predictions(system: SystemId) -> Path:
    """The folder with captions.json and info.json."""
    if system.kind == "model":
        return lane_predictions(system.lane) / _name(system)
    return BASELINES / system.key


def scores(lane: str) -> Path:
    return SCORES / lane
