import os
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from signlookup.features.i3d.recipes import RECIPES


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"file"')  # Hugging Face's client needs these two.
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.cut])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every recipe's address is a local server's, and the download caches are empty."""
    import huggingface_hub as hub

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as local:
        local.files, local.requests, local.cut = {}, [], None
        address = f"http://127.0.0.1:{local.server_port}"
        for name, recipe in list(RECIPES.items()):
            if recipe.url:
                monkeypatch.setitem(RECIPES, name, replace(recipe, url=f"{address}/{recipe.file}"))
        cache = {"cache_dir": tmp_path / "hub"}
        download = partial(hub.hf_hub_download, endpoint=address, token=False, **cache)
        monkeypatch.setattr(hub, "hf_hub_download", download)
        monkeypatch.setattr(
            hub, "try_to_load_from_cache", partial(hub.try_to_load_from_cache, **cache)
        )
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        monkeypatch.delenv("SIGNLOOKUP_I3D_BITS", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
        yield local
        local.shutdown()


@pytest.fixture(scope="session")
def tensors():
    """A random Inception-I3D with its `bsldict` head, under the network's own names."""
    import torch

    from signlookup.models.i3d import Inception

    torch.manual_seed(0)
    state = Inception(mlp=True).state_dict()
    for name, tensor in state.items():
        if tensor.ndim > 1:
            torch.nn.init.kaiming_normal_(tensor)
        elif name.endswith("running_var"):
            tensor.uniform_(0.8, 1.2)
        elif name.endswith("running_mean"):
            tensor.normal_(0, 0.05)
    return state


@pytest.fixture(scope="session")
def trunk(tensors):
    return {name: tensor for name, tensor in tensors.items() if not name.startswith("mlp.")}


@pytest.fixture(scope="session")
def checkpoints(tensors, trunk, tmp_path_factory):
    """For each Inception recipe, a file laid out as its authors publish it."""
    import numpy as np
    import torch

    folder = tmp_path_factory.mktemp("checkpoints")
    plain = {name: tensor for name, tensor in trunk.items() if "num_batches" not in name}
    plain["logits.conv3d.weight"] = torch.zeros(7, 1024, 1, 1, 1)
    wrapped = {f"module.{name}": tensor for name, tensor in trunk.items()}
    torch.save({"state_dict": wrapped, "best_acc": np.float64(0.5)}, folder / "a.pth.tar")
    named = {name if name not in trunk else f"i3d.{name}": t for name, t in tensors.items()}
    torch.save(named, folder / "b.pth.tar")
    torch.save(plain, folder / "c.pt", _use_new_zipfile_serialization=False)
    files = {"bsl1k": folder / "a.pth.tar", "bsldict": folder / "b.pth.tar"}
    return files | dict.fromkeys(["kinetics", "wlasl", "asl-citizen"], folder / "c.pt")


@pytest.fixture(scope="session")
def kinetics(shared, pytestconfig):
    """DeepMind's Kinetics-400 weights. They are fetched once, and kept in pytest's cache."""
    path = pytestconfig.cache.mkdir("i3d") / "kinetics.pt"
    if not path.exists():
        script, part = shared / "i3d" / "kinetics.py", path.with_suffix(f".{os.getpid()}.part")
        done = subprocess.run([sys.executable, script, part], capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"could not fetch the Kinetics weights: {done.stderr[-200:]}")
        part.replace(path)
    return path
