"""How much concurrency saves against an endpoint that takes 200 ms an answer.

    python benchmarks/endpoint.py [IMAGES]

The server is the tests' own, on loopback and in this process, so its CPU time is counted too.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import openai
from PIL import Image

from legenda.baselines.endpoint import data_url
from legenda.baselines.settings import Vlm
from legenda.baselines.vlm import caption_files
from legenda.data.images import load_image

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_endpoint import serve


def one_at_a_time(entry: Vlm, files: list[Path]) -> list[str | None]:
    """The plain loop over the `openai` client, which keeps nothing."""
    client = openai.OpenAI(base_url=entry.endpoint, api_key="none")
    captions = []
    for file in files:
        image = {"type": "image_url", "image_url": {"url": data_url(load_image(file))}}
        message = {"role": "user", "content": [image, {"type": "text", "text": entry.prompt}]}
        reply = client.chat.completions.create(model=entry.checkpoint, messages=[message])
        captions.append(reply.choices[0].message.content)
    return captions


def legenda(entry: Vlm, files: list[Path]) -> list[str]:
    return [record["caption"] for record in caption_files("vlm", files, entries={"vlm": entry})]


def main(count: int) -> None:
    with TemporaryDirectory() as folder, serve(latency=0.2) as server:
        os.environ |= {"LEGENDA_CACHE": folder, "no_proxy": "127.0.0.1"}
        files = [Path(folder, f"{number}.jpg") for number in range(count)]
        for number, file in enumerate(files):  # about the size of a Flickr30K photo
            Image.effect_noise((400 + number % 200, 375), 20).convert("RGB").save(file)
        entry = Vlm(checkpoint="model", endpoint=server.url)
        runs = {"one at a time": one_at_a_time, "legenda": legenda, "legenda, again": legenda}
        plain = None
        for name, run in runs.items():
            server.requests.clear()
            wall, cpu = time.perf_counter(), time.process_time()
            captions = run(entry, files)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            plain = plain or (captions, wall)
            assert captions == plain[0]
            print(
                f"{name:15} {wall:6.2f} s wall {cpu:6.2f} s CPU {plain[1] / wall:7.1f}x"
                f" {len(server.requests):5} requests"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
