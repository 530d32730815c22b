"""Opening what `export` wrote. Nothing here imports torch."""

from pathlib import Path
from typing import NoReturn

from marinedet.backends.base import Backend
from marinedet.backends.cache import BuildCache
from marinedet.backends.form import CARD_FILE, IR_FILES, Form
from marinedet.card import METADATA_KEY, ModelCard
from marinedet.errors import MarinedetError
from marinedet.files import fingerprint


def format_of(path: Path) -> str | None:
    """By its name or, for a folder, its content."""
    if path.is_dir():
        return "openvino" if (path / CARD_FILE).is_file() or any(path.glob("*.xml")) else None
    return {".onnx": "onnx", ".engine": "engine", ".xml": "openvino"}.get(path.suffix.lower())


class ExportedModel:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise MarinedetError(f"There is no model {path}. Make it with marinedet export.")
        self._format = format_of(path)
        self.path = path.parent if self._format == "openvino" and path.is_file() else path
        text = self._card_text()
        if text is None:
            raise MarinedetError(
                f"{path} has no marinedet model card. Export it from the weights with marinedet export."
            )
        self.card = ModelCard.from_json(text, path)
        self.form = Form.of(self.card)

    def _card_text(self) -> str | None:
        if self._format == "engine":
            from marinedet.backends.engine_file import EngineNotes

            self._notes = EngineNotes.read(self.path)
            return self._notes.card
        if self._format == "openvino":
            return (self.path / CARD_FILE).read_text("utf-8") if (self.path / CARD_FILE).is_file() else None
        from marinedet.backends.onnx_runtime import open_session

        content = self.path.read_bytes()
        try:
            self._session = open_session(content)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise MarinedetError(f"{self.path} is not a whole ONNX file: {error}") from error
        return self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)

    def backend(self, runtime: str | None, device: str | None) -> Backend:
        if runtime not in (None, self._format):
            raise MarinedetError(f"{self.path} is an export, and runs in its own runtime. Leave backend= out.")
        if self._format == "engine":
            return self._notes.open(self.path, self.form, device)
        if self._format == "onnx":
            from marinedet.backends.onnx_runtime import OnnxBackend, open_session

            on_cpu = device in (None, "cpu")
            return OnnxBackend(self._session if on_cpu else open_session(self.path.read_bytes(), device), self.form)
        if device not in (None, "cpu"):
            raise MarinedetError(f"{self.path} runs on the CPU only. For device={device}, export with format=engine.")
        from marinedet.backends.openvino_cpu import OpenVinoBackend, core

        graph, weights = ((self.path / name).read_bytes() for name in IR_FILES)
        key = fingerprint(graph, weights)
        if key != self.card.provenance["export"]["fingerprint"]:
            raise MarinedetError(f"{self.path} is damaged, or its files come from different exports. Copy it again.")
        return OpenVinoBackend(BuildCache(key), lambda: core().read_model(self.path / IR_FILES[0]), self.form)

    def graph(self, shape: tuple[int, ...] | None) -> bytes:
        """A float32 ONNX export can be exported further, which needs no torch."""
        if not self.form.dynamic and shape != self.form.shape:
            size = "{},{}".format(*self.form.size)
            raise MarinedetError(
                f"{self.path} is fixed at imgsz={size} batch={self.form.batch}. Keep those, or give the weights."
            )
        import onnx

        model = onnx.load(self.path)
        for side, length in zip(model.graph.input[0].type.tensor_type.shape.dim, shape or (), strict=False):
            side.dim_value = length
        return model.SerializeToString()

    def reference(self) -> Backend:
        if (self.form.format, self.form.precision) != ("onnx", "fp32"):
            raise MarinedetError(f"{self.path} is already an export. Give its weights, or a float32 ONNX export.")
        return self.backend(None, None)

    def cost(self, height: int, width: int) -> tuple[int, float, tuple[int, int]]:
        """Counting needs torch, so these are the figures at the size that it was exported for."""
        saved = self.card.provenance["export"]
        return saved["parameters"], saved["gflops"], tuple(saved["gflops_at"])

    def explainer(self, classes: list[int], conf: float) -> NoReturn:
        raise MarinedetError(
            f"heatmap=True needs gradients, which the export {self.path} has none of. Give its weights."
        )
