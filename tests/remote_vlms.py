"""Imitations of ViTucano and Phi-3 Vision, built in the older environment that they need."""

import os
import subprocess
import sys
from pathlib import Path

from legenda.baselines.environment import build_layer

# Saves both imitations, and prints what ViTucano's own chat() says about each photo.
BUILD = """
from pathlib import Path
from imitation_vlms import *
from miniature_vlms import TEXT, photos, save, tokenizer

ImitationConfig.register_for_auto_class()
LikePhi3Processor.register_for_auto_class()
for kind in (LikeVitucano, LikePhi3):
    kind.register_for_auto_class("AutoModelForCausalLM")
words = tokenizer()
words.chat_template = "user {{ messages[0].content }} assistant"
save("phi3-vision", LikePhi3(ImitationConfig(**TEXT)), LikePhi3Processor(words))
save("vitucano-1b", model := LikeVitucano(ImitationConfig(**TEXT)), words)
for file in photos(Path()):
    print(model.eval().chat("caption pt", words, str(file), 25)[0])
"""


def build_imitations(folder, packages):
    """Writes folder/vitucano-1b and folder/phi3-vision. Gives the former's four captions."""
    env = os.environ | {"PYTHONPATH": f"{build_layer(packages)}{os.pathsep}{Path(__file__).parent}"}
    said = subprocess.check_output([sys.executable, "-c", BUILD], cwd=folder, env=env, text=True)
    return said.splitlines()[-4:]
