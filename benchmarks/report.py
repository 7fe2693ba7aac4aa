"""How long the report takes to build and to open: `python benchmarks/report.py [IMAGES]`.

The study is made up: 27 systems, two sources, six metrics, and pictures of Flickr30K's usual size.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import chromium  # noqa: E402
from synthetic_study import make_params, write_study  # noqa: E402


def build(folder: Path, images: int) -> None:
    vlms = {name: {"checkpoint": name} for name in ("small", "medium", "large")}
    params = make_params(
        vlms=vlms,
        study__vlms=list(vlms),
        study__encoders=["vit", "swin", "deit"],
        study__decoders=["bert", "distil", "gpt"],
        study__baselines=["consensus", "nearest"],
        score__resamples=2000,
    )
    write_study(folder, params, images, (500, 375))
    YAML().dump(params.model_dump(mode="json"), folder / "params.yaml")
    began = time.perf_counter()
    subprocess.run([sys.executable, ROOT / "src/legenda/stages", "report"], cwd=folder, check=True)
    wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"build, {images:,} images: {wall:.1f} s wall, {used.ru_utime + used.ru_stime:.1f} s CPU,"
        f" {used.ru_maxrss / 1024:.0f} MB at peak"
    )


def open_page(path: Path) -> None:
    with chromium.launch() as browser:
        times = []
        for _ in range(3):
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector("#found article")
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            times.append(time.perf_counter() - began)
            page.close()
    print(
        f"open, {path.stat().st_size / 1e6:.1f} MB: {median(times):.2f} s to the first frame"
        f" with the browser filled (median of {', '.join(f'{t:.2f}' for t in times)})"
    )


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as scratch:
        build(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
        if chromium.PROGRAM:
            open_page(Path(scratch, "reports/index.html"))
        else:
            print("open: not measured, there is no chromium on PATH")
