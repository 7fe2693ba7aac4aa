"""Write a fingerprint of each checkpoint, for the stages that use it to depend on.

DVC can't depend on a param that may be a hub name or a folder. A fingerprint serves for both.
"""

from legenda.checkpoints import fingerprint, folder_hash
from legenda.params import Params
from legenda.systems import PINS, VALIDATED


def run(params: Params) -> None:
    score = params.score
    groups = {
        "encoders": params.encoders,
        "decoders": params.decoders,
        "vlms": {name: params.vlms[name].checkpoint for name in params.study.vlms},
        "scorers": {"bert": score.bertscore.checkpoint, "clip": score.clipscore.checkpoint},
    }
    for group, checkpoints in groups.items():
        (PINS / group).mkdir(parents=True, exist_ok=True)
        for name, checkpoint in checkpoints.items():
            (PINS / group / name).write_text(fingerprint(checkpoint) + "\n", encoding="utf-8")
    # Your own model depends on the other sources only if it learns from them.
    mixed = f"{params.sources} {folder_hash(VALIDATED)}" if params.model.recipe.all_sources else ""
    (PINS / "sources").write_text(mixed + "\n", encoding="utf-8")
