"""Weights files, importers and the download."""

import json
import pickle
import re
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch
from official import REFERENCE, official_state, reference_images
from peer import NAMES, transformers_model
from safetensors.torch import load_file, save_file

import marinedet
from marinedet import MarinedetError
from marinedet.backends.loading import StoredModel
from marinedet.card import METADATA_KEY, read_card, read_metadata
from marinedet.models.geometry import to_corners
from marinedet.models.store import local_weights


@pytest.fixture(scope="module")
def hub_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    transformers_model("dfine-n").save_pretrained(root / "ustc-community/dfine-nano-coco/resolve/main")
    return root


@pytest.fixture
def hub(hub_folder, tmp_path, monkeypatch):
    """A hub on loopback, and the list of what it was asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code="-", size="-"):
            asked.append(self.path)

        def copyfile(self, source, destination):
            destination.write(source.read(100) if server.cut_short else source.read())

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=hub_folder))
    server.cut_short, server.asked = False, asked
    threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("MARINEDET_CACHE", str(tmp_path / "cache"))
    yield server
    server.shutdown()
    server.server_close()


def assert_same_detections(network, images, logits, centres):
    with torch.no_grad():
        scores, boxes = network(images)
    expected = to_corners(centres[0]) * images.shape[2]
    nearest = torch.cdist(expected, boxes[0], p=1).argmin(1)
    torch.testing.assert_close(boxes[0, nearest], expected, atol=0.05, rtol=0)
    torch.testing.assert_close(scores[0, nearest], logits[0].sigmoid(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", ["dfine-n", "dfine-s"])
def test_transformers_folder_gives_transformers_outputs_in_old_and_new_key_names(architecture):
    theirs, images = transformers_model(architecture), reference_images()[:1, :, :192, :192]
    with torch.no_grad():
        expected = theirs(images)
    theirs.save_pretrained("folder")
    new = {key: tensor.clone() for key, tensor in theirs.state_dict().items()}
    renames = {"o_proj": "out_proj", r"mlp\.layers\.0": "fc1", r"mlp\.layers\.1": "fc2", "aifi": "encoder"}
    old = dict(new)
    for pattern, name in renames.items():
        old = {re.sub(pattern, name, key): tensor for key, tensor in old.items()}
    assert old.keys() != new.keys()
    for state in (load_file("folder/model.safetensors"), new, old):
        save_file({key: tensor.clone() for key, tensor in state.items()}, "folder/model.safetensors")
        stored = StoredModel("folder")
        assert (stored.card.architecture, stored.card.names, stored.card.resize) == (
            architecture,
            tuple(NAMES),
            "stretch",
        )
        assert_same_detections(stored.network, images, expected.logits, expected.pred_boxes)


def test_transformers_model_that_would_load_but_be_wrong_is_refused(hub_folder):
    folder = Path(shutil.copytree(hub_folder / "ustc-community/dfine-nano-coco/resolve/main", "odd"))
    config = json.loads((folder / "config.json").read_text())
    for key, value in {"reg_scale": 8, "decoder_n_points": [4, 8]}.items():
        (folder / "config.json").write_text(json.dumps(config | {key: value}))
        with pytest.raises(MarinedetError, match=key):
            local_weights("odd")


@pytest.mark.parametrize("activation", ["relu", "silu"])
def test_official_checkpoint_needs_its_activation_and_prefers_the_average(activation):
    state = official_state("dfine-n") | {"decoder.anchors": torch.zeros(1, 2000, 4)}
    torch.save({"model": {}, "ema": {"module": state, "updates": 3}, "date": "today"}, "official.pth")
    with pytest.raises(MarinedetError, match=r"activation=relu.*activation=silu"):
        local_weights("official.pth")
    expected = np.load(REFERENCE / "dfine-n.outputs.npz")
    logits, boxes = (torch.from_numpy(expected[f"{activation}_{kind}"]) for kind in ("logits", "boxes"))
    assert_same_detections(StoredModel("official.pth", activation).network, reference_images(), logits, boxes)


def test_checkpoint_cannot_run_code():
    class Payload:
        def __reduce__(self):
            return Path("ran").touch, ()

    Path("bad.pth").write_bytes(pickle.dumps({"model": Payload()}, protocol=2))
    with pytest.raises(MarinedetError, match="not a D-FINE or DEIM checkpoint"):
        local_weights("bad.pth", "relu")
    assert not Path("ran").exists()


def test_published_weights_download_once_and_keep_the_rows_of_matching_classes(hub, quick):
    published = StoredModel("dfine-n-coco").network.state_dict()
    result = marinedet.train(**quick | {"pretrained": True, "epochs": 1, "lr0": 1e-12})
    assert local_weights("ustc-community/dfine-nano-coco") == local_weights("dfine-n-coco")
    assert len(hub.asked) == 2
    tuned, card = load_file(result.best), read_card(result.best)
    assert (card.names, card.settings["activation"], card.resize) == (("vessel", "buoy"), "relu", "fit")
    assert card.provenance["recipe"]["optimizer"] == "adamw"
    for key in ("decoder.class_heads.2.weight", "decoder.select.score.bias", "decoder.label_embedding.weight"):
        torch.testing.assert_close(tuned[key][1], published[key][1])
        assert not torch.allclose(tuned[key][0], published[key][0])
    torch.testing.assert_close(tuned["backbone.stem.entry.conv.weight"], published["backbone.stem.entry.conv.weight"])


def test_a_broken_download_is_not_kept(hub):
    hub.cut_short = True
    with pytest.raises(MarinedetError, match="connection closed"):
        local_weights("dfine-n-coco")
    hub.cut_short = False
    assert read_card(local_weights("dfine-n-coco")).architecture == "dfine-n"


def test_a_failed_download_never_becomes_training_from_scratch(hub, quick):
    with pytest.raises(MarinedetError, match=r"404.*local file.*pretrained=False"):
        marinedet.train(**quick | {"pretrained": True, "model": "dfine-s"})
    assert not Path("runs").exists()


def test_a_mistyped_local_path_is_not_sent_to_the_hub(hub):
    Path("runs").mkdir()
    for model in ("runs/secret", "elsewhere/best.safetensors", "dfine-m"):
        with pytest.raises(MarinedetError, match="There is no model"):
            local_weights(model)
    assert not hub.asked


def test_damaged_foreign_and_future_files_are_named(trained):
    Path("cut.safetensors").write_bytes(trained.best.read_bytes()[:5000])
    save_file({"x": torch.zeros(1)}, "plain.safetensors")
    card = json.loads(read_metadata(trained.best)[METADATA_KEY])
    save_file({"x": torch.zeros(1)}, "future.safetensors", {METADATA_KEY: json.dumps(card | {"format_version": 99})})
    save_file({"x": torch.zeros(1)}, "hollow.safetensors", {METADATA_KEY: json.dumps(card)})
    for name, cause in {
        "cut": "not a whole",
        "plain": "no marinedet",
        "future": "Upgrade",
        "hollow": "not fit",
    }.items():
        with pytest.raises(MarinedetError, match=f"{name}.safetensors.*{cause}"):
            marinedet.Detector(f"{name}.safetensors", backend="torch")
