"""Small datasets written by hand, the way each format's own tools write them."""

import json
from pathlib import Path

import cv2
import numpy as np

from marinedet.data.load import open_dataset

WIDTH, HEIGHT = 100, 50
ROW = "1 0.3 0.4 0.2 0.4\n"  # the box (20, 10, 40, 30)
BOX = (20, 10, 40, 30)


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(path, width=WIDTH, height=HEIGHT):
    """Each path gets pixels of its own."""
    pixels = np.random.default_rng(list(str(path).encode())).integers(0, 255, (5, 5, 3), dtype=np.uint8)
    return write(path, cv2.imencode(".jpg", cv2.resize(pixels, (width, height)))[1].tobytes())


def voc(*names, size=(WIDTH, HEIGHT), box=BOX, extra=""):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    objects = "".join(f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object>" for name in names)
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>wrong.png</filename><path>C:\\gone\\x.jpg</path>{sides}{objects}</annotation>"


def coco(files, categories, used, **extra):
    """Each file has one box for each id in `used`."""
    pairs = [(index, category) for index in range(len(files)) for category in used]
    return json.dumps(
        {
            "images": [
                {"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT} for index, name in enumerate(files)
            ],
            "annotations": [{"image_id": i, "category_id": c, "bbox": [20, 10, 20, 20], **extra} for i, c in pairs],
            "categories": [{"id": number, "name": name} for number, name in categories.items()],
        }
    )


def contents(data):
    """Split -> stem -> the objects' names and boxes."""
    dataset = open_dataset(str(data))
    return {
        split: {
            record.path.stem: [
                (dataset.names[label], *box)
                for box, label in zip(
                    record.objects()[0].astype(float).round(2).tolist(), record.objects()[1], strict=True
                )
            ]
            for record in records
        }
        for split, records in dataset.splits.items()
    }
