"""A local hub: Parquet datasets with the published schema of the paper's two, and a model."""

import json
import re
from collections import Counter
from contextlib import contextmanager
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

import datasets

from legenda.data.read.captions import read_captions
from legenda.data.read.folder import caption_file

COMMIT = "c0ffee" + "0" * 34
FEATURES = datasets.Features(
    {
        "image": datasets.Image(),
        "caption": datasets.List(datasets.Value("string")),
        "sentids": datasets.List(datasets.Value("string")),
        "split": datasets.Value("string"),
        "img_id": datasets.Value("string"),
        "filename": datasets.Value("string"),
    }
)


def write_hub_datasets(folder, out, sources=("native", "translated")):
    """Write out/<source>/ from a dataset folder with splits. Returns a value for `data.hub`.

    As on the hub, each dataset holds all the images, and a split may have several files.
    """
    for source in sources:
        captions, number = read_captions(caption_file(folder, source)), 0
        (out / source / "data").mkdir(parents=True)
        for split, name in {"train": "train", "val": "validation", "test": "test"}.items():
            rows = []
            for image in (folder / "splits" / f"{split}.txt").read_text().split():
                rows.append(
                    {
                        "image": {"bytes": (folder / "images" / image).read_bytes(), "path": image},
                        "caption": captions[image],
                        "sentids": [str(5 * number + n) for n in range(len(captions[image]))],
                        "split": split,
                        "img_id": str(number := number + 1),
                        "filename": image,
                    }
                )
            parts = [rows[: len(rows) // 2], rows[len(rows) // 2 :]] if split == "train" else [rows]
            for n, part in enumerate(parts):
                file = out / source / "data" / f"{name}-{n:05}-of-{len(parts):05}.parquet"
                datasets.Dataset.from_list(part, FEATURES).to_parquet(file)
    return {source: {"dataset": str(out / source), "revision": "main"} for source in sources}


class _Handler(BaseHTTPRequestHandler):
    """The part of the hub's API that HfFileSystem reads a dataset's files through."""

    def do_GET(self):
        files, sent, path = self.server.files, self.server.sent, unquote(self.path)
        if found := re.search("/resolve/[^/]+/(.+)", path):
            if sent.total() > self.server.budget:
                return self.reply(403, b"the link has expired")
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            sent[found[1]] += len(part := files[found[1]][first : last + 1])
            return self.reply(206, part)
        if "/tree/" in path:
            listed = [{"type": "file", "path": x, "size": len(files[x]), "oid": "0"} for x in files]
            return self.reply(200, json.dumps(listed).encode())
        return self.reply(200, json.dumps({"id": "owner/set", "sha": "c0ffee"}).encode())

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in {"Content-Length": str(len(body)), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _ModelHandler(_Handler):
    """The part that downloads a model. A file that it lacks gets a bare 404, as from a mirror."""

    def do_GET(self):
        files, path = self.server.files, unquote(self.path)
        hashes = {name: sha1(data).hexdigest() for name, data in files.items()}
        if found := re.search("/resolve/[^/]+/(.+)", path):
            if (name := found[1]) not in files:
                return self.reply(404, b"")
            return self.reply(200, files[name], {"ETag": hashes[name], "X-Repo-Commit": COMMIT})
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": x, "size": len(files[x]), "oid": hashes[x]} for x in files
            ]
            return self.reply(200, json.dumps(listed).encode())
        siblings = [{"rfilename": name} for name in files]
        about = {"id": "owner/model", "sha": COMMIT, "siblings": siblings}
        return self.reply(200, json.dumps(about).encode())

    def do_HEAD(self):
        self.do_GET()


def serve_model(folder):
    return serve_files({file.name: file.read_bytes() for file in folder.iterdir()}, _ModelHandler)


@contextmanager
def serve_files(files, handler=_Handler):
    """`sent` counts each file's bytes, and requests are refused once they pass `budget`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.files, server.sent, server.budget = files, Counter(), float("inf")
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
