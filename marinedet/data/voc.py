"""Pascal VOC labels: an XML file per image. Its <filename> and <path> are often wrong, and are not used."""

from pathlib import Path
from xml.etree import ElementTree as Xml

from marinedet.data.collect import IGNORED_NAMES, Mark, Marked, finite_numbers, stated_size
from marinedet.data.records import ANY_CLASS, Dataset
from marinedet.errors import MarinedetError
from marinedet.files import write_atomically
from marinedet.text import read_bytes

MAX_XML_BYTES = 16 << 20
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def _parse(path: Path) -> Xml.Element:
    content = read_bytes(path, MAX_XML_BYTES)
    if b"<!ENTITY" in content.replace(b"\0", b""):  # the zeros are UTF-16's
        raise MarinedetError(f"{path} declares XML entities, which a label file may not.")
    try:
        root = Xml.fromstring(content.lstrip() or "<annotation/>")  # an empty file is a background
    except (Xml.ParseError, ValueError, LookupError) as error:
        raise MarinedetError(f"{path} is not valid XML: {error}.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise MarinedetError(f"{path} is not a Pascal VOC file: it starts with <{root.tag}>, not <annotation>.")
    return root


def _mark(element: Xml.Element) -> Mark:
    name, box = (element.findtext("name") or "").strip(), element.find("bndbox")
    if not name or box is None:
        raise ValueError("it needs a <name> and a <bndbox>")
    try:
        x1, y1, x2, y2 = finite_numbers(map(box.findtext, CORNERS))
    except ValueError:
        raise ValueError(f"its <bndbox> needs a number for each of {', '.join(CORNERS)}") from None
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    return Mark(name, min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2), crowd=difficult)


def read_voc(image: Path, path: Path) -> Marked:
    root, marks = _parse(path), []
    for number, element in enumerate(root.iter("object"), start=1):
        try:
            marks.append(_mark(element))
        except ValueError as error:
            raise MarinedetError(f"{path}, object {number}: {error}.") from None
    return Marked(
        image, path, marks, stated_size=stated_size(root.findtext("size/width"), root.findtext("size/height"))
    )


def _add(parent: Xml.Element, tag: str, **children: object) -> Xml.Element:
    element = Xml.SubElement(parent, tag)
    for child, value in children.items():
        Xml.SubElement(element, child).text = str(value)
    return element


def write_voc(dataset: Dataset, folder: Path) -> None:
    """Crowds are marked difficult, which VOC also leaves unscored."""
    for split, records in dataset.splits.items():
        for record in records:
            root = Xml.Element("annotation")
            Xml.SubElement(root, "filename").text = record.path.name
            _add(root, "size", width=record.width, height=record.height, depth=3)
            for box, label, crowd in zip(record.boxes.tolist(), record.labels, record.crowd, strict=True):
                name = IGNORED_NAMES[1] if label == ANY_CLASS else dataset.names[label]
                corners = {corner: f"{round(value, 3):.10g}" for corner, value in zip(CORNERS, box, strict=True)}
                _add(_add(root, "object", name=name, difficult=int(crowd)), "bndbox", **corners)
            Xml.indent(root)
            target = folder / "annotations" / split / f"{record.path.stem}.xml"
            write_atomically(target, Xml.tostring(root, "utf-8"), durable=False)
    write_atomically(folder / "classes.txt", "".join(f"{name}\n" for name in dataset.names).encode())
