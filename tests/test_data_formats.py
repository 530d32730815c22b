"""Ordinary files give the same result as clean ones, and wrong ones an error that names the place and the cause."""

import json
import shutil
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from miniature import BOX, HEIGHT, ROW, WIDTH, coco, contents, picture, voc, write
from PIL import Image

from marinedet import MarinedetError, survey
from marinedet.data.collect import IGNORED_NAMES
from marinedet.data.crops import every_tile
from marinedet.data.load import open_dataset
from marinedet.data.records import ANY_CLASS, Dataset, Record
from marinedet.data.write import write_copy
from marinedet.names import plain_name

BOAT = [("boat", *BOX)]
CLEAN = {"train": {"a": BOAT}, "val": {"b": BOAT}}
NAMES = "names: [buoy, boat]\n"
YAML = "train: images/train\nval: images/val\n" + NAMES
CATEGORIES = {3: "buoy", 9: "boat"}


def yolo_files(images, labels, train="train", val="val"):
    return {
        f"{folder.format(split)}/{stem}{suffix}": content
        for split, stem in ((train, "a"), (val, "b"))
        for folder, suffix, content in ((images, ".jpg", None), (labels, ".txt", ROW))
    }


def coco_files(labels, images, file_name="{}.jpg", val="val"):
    files = {
        labels.format(split): coco([file_name.format(stem)], CATEGORIES, [9])
        for split, stem in (("train", "a"), (val, "b"))
    }
    return files | {f"{images.format('train')}/a.jpg": None, f"{images.format(val)}/b.jpg": None}


USUAL = yolo_files("images/{}", "labels/{}") | {"data.yaml": YAML}
ROBOFLOW = yolo_files("{}/images", "{}/labels", val="valid")
FLAT = yolo_files("obj", "obj")
COCO = coco_files("annotations/instances_{}.json", "images/{}")
VOC = {"train/a.jpg": None, "train/a.xml": voc("boat"), "valid/b.jpg": None, "valid/b.xml": voc("boat")}
LABEL = "labels/train/a.txt"
CLASSES = "buoy\nboat"
LISTS = {"classes.txt": CLASSES, "train.txt": "a.jpg", "val.txt": "b.jpg"}

LAYOUTS = {
    "usual": USUAL,
    "roboflow": ROBOFLOW
    | {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        + "nc: 2\nroboflow: {version: 1}\n"
        + NAMES
    },
    "roboflow beside another export": ROBOFLOW
    | {"data.yaml": "train: ../train/images\nval: ../valid/images\n" + NAMES, "../train/images/other.jpg": None},
    "capitals": yolo_files("Images/{}", "Labels/{}", "Train", "Valid") | {"data.yaml": YAML},
    "valid key": USUAL | {"data.yaml": YAML.replace("val:", "valid:")},
    "windows": USUAL
    | {
        "data.yaml": "\ufeffpath: C:\\Users\\me\\set\r\ntrain: images\\train\r\nval: D:\\x\\images\\val\r\n"
        + "names:\r\n  1: boat\r\n  0: buoy\r\n",
        LABEL: "\ufeff" + ROW.replace("\n", "\r\n\r\n"),
    },
    "stale absolute paths": USUAL | {"data.yaml": YAML.replace(": images", ": /content/gone/images")},
    "classes among the labels": yolo_files("images/{}", "labels/{}")
    | {f"labels/{split}/classes.txt": "buoy\nboat\n" for split in ("train", "val")},
    "darknet": FLAT
    | {"obj.names": "buoy\r\nboat", "train.txt": "data/obj/a.jpg\n", "valid.txt": "C:\\darknet\\obj\\b.jpg\r\n"},
    "list files": FLAT | {"data.yaml": "train: t.txt\nval: [v.txt]\n" + NAMES, "t.txt": "./obj/a.jpg", "v.txt": "b"},
    "wrapped in a folder": {f"inner/{name}": content for name, content in USUAL.items()},
    "polygon and duplicate rows": USUAL | {LABEL: "1 0.2 0.2 0.4 0.3 0.3 0.6\n" * 2, "labels/val/b.txt": ROW * 2},
    "spaced and decimal rows": USUAL | {LABEL: "# by hand\n 1.0\t3e-1  0,4 0.2 0.4"},
    "clutter": USUAL
    | {
        "images/train/._a.jpg": "x",
        "labels/train/._a.txt": b"\xff",
        "labels/train/gone.txt": ROW,
        "images/val/Thumbs.db": "x",
    },
    "unlabelled test": USUAL | {"data.yaml": YAML + "test: images/test", "images/test/c.jpg": None},
    "empty test": USUAL | {"data.yaml": YAML + "test: images/test", "images/test/.keep": ""},
    "labels flatter than their images": yolo_files("images/{}/video", "labels/{}") | {"data.yaml": YAML},
    "only val set apart": {name.removeprefix("train/"): content for name, content in VOC.items()},
    "renamed folder": USUAL | {"data.yaml": YAML.replace(": images", ": Boats-1/images")},
    "inside training_data": yolo_files("training_data/images/{}", "training_data/labels/{}") | {"classes.txt": CLASSES},
    "lists within one folder": yolo_files("images/train", "labels/train") | LISTS,
    "lists beside unlabelled test photos": FLAT | LISTS | {"test/z.jpg": None},
    "kaggle": yolo_files("images/images", "labels/labels") | LISTS,
    "train_images": yolo_files("{}_images", "{}_labels") | {"classes.txt": CLASSES, "params.yaml": "train: {lr: 1}"},
    "masks": VOC | {"train/masks/a.png": None},
    "coco only for scoring": yolo_files("images/{}", "labels/{}")
    | {"classes.txt": CLASSES, "annotations/instances_val.json": coco(["b.jpg"], CATEGORIES, [3])},
    "coco under a yaml of images": COCO | {"data.yaml": YAML},
    "coco by kaggle": coco_files("{}.json", "{}_images"),
    "coco named for a test": coco_files("{}/sea-test-1.json", "{}"),
    "coco without its test images": COCO | {"annotations/image_info_test.json": coco(["z.jpg"], CATEGORIES, [])},
    "coco": COCO,
    "coco in labels": coco_files("labels/{}.json", "images/{}", val="valid"),
    "coco 2017": coco_files("annotations/instances_{}2017.json", "{}2017"),
    "coco by roboflow": coco_files("{}/_annotations.coco.json", "{}", val="valid"),
    "coco with windows paths": coco_files("{}.json", "images", file_name="D:\\photos\\{}.JPG"),
    "coco in a yaml": COCO
    | {"data.yaml": "train: annotations/instances_train.json\nval: annotations/instances_val.json"},
    "coco with a mark and text ids": COCO
    | {"annotations/instances_val.json": "\ufeff" + coco(["b.jpg"], {"0": "boat"}, ["0"])},
    "voc": VOC,
    "voc with wrong sizes": VOC
    | {"train/a.xml": voc("boat", size=(0, 0)), "valid/b.xml": "\ufeff" + voc(" boat ", size=(416, 416))},
    "voc image sets": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "Annotations/a.xml": voc("boat"),
        "Annotations/b.xml": voc("boat"),
        "ImageSets/Main/train.txt": "a",
        "ImageSets/Main/val.txt": "b",
        "ImageSets/Main/trainval.txt": "a\nb",
        "SegmentationClass/a.png": None,
    },
}


def build(files):
    for name, content in files.items():
        Path("set").mkdir(exist_ok=True)
        picture(f"set/{name}") if content is None else write(f"set/{name}", content)
    return Path("set")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ordinary_layouts_give_the_clean_result_and_are_left_untouched(layout):
    folder = build(LAYOUTS[layout])
    before = sorted(folder.rglob("*"))
    assert contents(folder) == CLEAN
    if (folder / "data.yaml").exists():
        assert contents(folder / "data.yaml") == CLEAN
    assert sorted(folder.rglob("*")) == before


def test_a_coco_file_brings_the_other_splits_only_if_it_is_for_training():
    folder = build(COCO) / "annotations"
    assert contents(folder / "instances_train.json") == CLEAN
    assert contents(folder / "instances_val.json") == {"val": CLEAN["val"]}
    assert open_dataset(str(folder / "instances_val.json")).category_ids == (3, 9)


@pytest.mark.parametrize("name", ["a.b.c.jpg", "two words.JPG", "船.jpeg", "e\u0301.png", "[x]%s.jpg", "~1.jpg"])
def test_any_file_name_finds_its_labels(name):
    stem = name.rpartition(".")[0]
    composed = unicodedata.normalize("NFC", stem)
    folder = build(USUAL | {f"images/train/{name}": None, f"labels/train/{composed}.txt": ROW})
    assert contents(folder)["train"][stem] == BOAT


def test_names_stay_text():
    assert open_dataset(str(build(USUAL | {"data.yaml": YAML.replace("buoy, boat", "007, no, 1e3")}))).names == (
        "007",
        "no",
        "1e3",
    )


def test_backgrounds_overruns_and_rotation():
    folder = build(
        USUAL
        | {"images/train/c.jpg": None, "images/train/d.jpg": None, "labels/train/d.txt": "", LABEL: "0 0.9 0.5 0.4 1.2"}
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (HEIGHT, WIDTH)).save(folder / "images/val/b.jpg", exif=exif)
    assert contents(folder) == {"train": {"a": [("buoy", 70, 0, 100, 50)], "c": [], "d": []}, "val": CLEAN["val"]}
    assert open_dataset("set").problems == {"boxes that overrun their image (clipped)": ["images/train/a.jpg"]}


def test_crowds_and_ignored_regions_are_kept_apart():
    content = json.loads(coco(["b.jpg"], {0: "ignored", 1: "boat", 2: "fleet"}, [0, 1]))
    content["annotations"].append(content["annotations"][1] | {"iscrowd": 1})
    content["categories"][2]["supercategory"], content["categories"][1]["supercategory"] = "none", "fleet"
    dataset = open_dataset(str(build({"val/b.jpg": None, "val/labels.json": json.dumps(content)})))
    (record,) = dataset.split("val")
    assert (dataset.names, record.labels.tolist(), record.crowd.tolist()) == (
        ("boat",),
        [ANY_CLASS, 0, 0],
        [True, False, True],
    )


def test_a_missing_image_keeps_its_objects_and_is_named():
    dataset = open_dataset(
        str(build(COCO | {"annotations/instances_val.json": coco(["b.jpg", "lost.jpg"], CATEGORIES, [9])}))
    )
    assert [(record.readable, len(record.labels)) for record in dataset.split("val")] == [(True, 1), (False, 1)]
    assert list(dataset.problems.values()) == [["images/val/lost.jpg"]]


def test_a_listed_image_that_is_gone_is_not_replaced_by_another_splits_namesake():
    listed = {"data.yaml": YAML.replace("images/val", "v.txt"), "v.txt": "images/val/b.jpg\nimages/val/a.jpg"}
    assert [record.readable for record in open_dataset(str(build(USUAL | listed))).split("val")] == [True, False]


def test_a_missing_nested_image_keeps_its_own_labels():
    files = {f"labels/{name}.txt": ROW for name in ("v1/0", "v2/1", "v3/1")} | {
        "images/v1/0.jpg": None,
        "images/v2/1.jpg": None,
    }
    listed = {"classes.txt": CLASSES, "train.txt": "images/v1/0.jpg", "val.txt": "images/v2/1.jpg\nimages/v3/1.jpg"}
    nested = {"images/1.jpg": None, "images/b.jpg": None, "val.json": coco(["b.jpg", "v3/1.jpg"], CATEGORIES, [9])}
    for layout in (files | listed, nested):
        shutil.rmtree("set", ignore_errors=True)
        lost = open_dataset(str(build(layout))).split("val")[1]
        assert (lost.key, lost.readable, len(lost.labels)) == ("images/v3/1.jpg", False, 1)


def test_labels_in_two_places_are_all_found_and_a_stray_folder_of_them_is_reported():
    extra = {
        "images/train/c.jpg": None,
        "images/train/c.txt": ROW,
        "images/train/v1/d.jpg": None,
        "labels/train/v_1/d.txt": ROW,
    }
    assert contents(build(USUAL | extra))["train"] == {"a": BOAT, "c": BOAT, "d": []}
    assert open_dataset("set").problems == {"labels with no image (not used)": ["labels/train/v_1/d.txt"]}


def test_images_outside_the_yamls_folder_stay_apart_and_are_protected():
    for name in ("A", "B"):
        build({f"{name}/{path}": content for path, content in ROBOFLOW.items()})
    write("cfg/both.yaml", "val: [../set/A/valid/images, ../set/B/valid/images]\n" + NAMES)
    assert len(open_dataset("cfg/both.yaml").split("all")) == 2
    with pytest.raises(MarinedetError, match="inside the dataset"):
        survey(data="cfg/both.yaml", output="set/A/valid/images/copy")


def test_an_unlabelled_folder_is_not_taken_for_empty_sea():
    folder = build(VOC | {"train/to do/c.jpg": None, "train/backgrounds/d.jpg": None, "cover.jpg": None})
    assert contents(folder)["train"] == {"a": BOAT, "d": []}
    assert sorted(open_dataset("set").problems.values()) == [["cover.jpg"], ["train/to do/c.jpg"]]


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
VAL_JSON = "annotations/instances_val.json"
WRONG = {
    r"a\.txt, line 2: 40 looks like pixels": USUAL | {LABEL: ROW + "1 20 10 40 30"},
    r"a\.txt, line 1: class 2 has no name": USUAL | {LABEL: "2 0.5 0.5 0.1 0.1"},
    r"line 1: class 1 has no name: add a classes\.txt": yolo_files("images/{}", "labels/{}"),
    r"line 1: class 0\.5 has no name": USUAL | {LABEL: "0.5 0.5 0.5 0.1 0.1"},
    r"line 1: 5 numbers follow": USUAL | {LABEL: "1 0.5 0.5 0.1 0.1 0.97"},
    r"line 1: expected a class number": USUAL | {LABEL: "1 nan 0.5 0.1 0.1"},
    r"line 1: the box has a negative": USUAL | {LABEL: "1 0.5 0.5 -0.1 0.1"},
    r"a\.txt is not UTF-8": USUAL | {LABEL: ROW.encode("utf-16")},
    r"a\.txt is over the limit": USUAL | {LABEL: " " * (17 << 20)},
    r"a\.txt could be the labels of": USUAL | {"images/train/a.png": None},
    r"none of the 1 val images has labels": {
        name: content for name, content in USUAL.items() if name != "labels/val/b.txt"
    },
    r"has no labelled objects": USUAL | {LABEL: "", "labels/val/b.txt": ""},
    r"No val image of set can be read": USUAL | {"images/val/b.jpg": "version https://git-lfs"},
    r"'train: images/gone' names nothing": USUAL | {"data.yaml": YAML.replace("images/train", "images/gone")},
    r"nc is 3": USUAL | {"data.yaml": YAML + "nc: 3"},
    r"Did you mean 'rename'": USUAL | {"data.yaml": YAML + "renames: {boat: ship}"},
    r"line 2, is not valid YAML": USUAL | {"data.yaml": "train: x\n\tval: ["},
    r"counting its aliases": USUAL | {"data.yaml": YAML + BOMB},
    r"line 4, is not valid YAML: 'train' is given twice": USUAL | {"data.yaml": YAML + "train: images/val"},
    r"'val' cannot stand beside 'sources'": USUAL | {"data.yaml": "sources: [demo]\nval: images/val"},
    r"'wether' is not a key of crops": USUAL | {"data.yaml": YAML + "crops: {tile: 64, wether: fog}"},
    r"includes itself": {"data.yaml": "sources: [data.yaml]"},
    r"line 1: 'a' could be": FLAT | {"more/a.jpg": None, "train.txt": "a", "classes.txt": "buoy\nboat"},
    r"a\.xml declares XML entities": VOC | {"train/a.xml": '<!DOCTYPE a [<!ENTITY x "y">]>' + voc("&x;")},
    r"a\.xml is not valid XML.*line 1": VOC | {"train/a.xml": voc("boat")[:-5]},
    r"a\.xml, object 1: its <bndbox>": VOC | {"train/a.xml": voc("boat", box=(1, 2, "", 4))},
    r"from 0 to 1, not in pixels": VOC | {"train/a.xml": voc("boat", box=(0.2, 0.2, 0.4, 0.6))},
    r"as 400x200, but upright it is 100x50": VOC
    | {"train/a.xml": voc("boat", size=(400, 200), box=(200, 100, 300, 150))},
    r"instances_val\.json, annotations\[0\]: category 5 has no name": COCO
    | {VAL_JSON: coco(["b.jpg"], CATEGORIES, [5])},
    r"annotations\[0\]: its bbox should be": COCO | {VAL_JSON: coco(["b.jpg"], CATEGORIES, [9], bbox=[1, 2])},
    r"instances_val\.json, as COCO JSON: .*line 1": COCO | {VAL_JSON: coco(["b.jpg"], CATEGORIES, [9])[:-20]},
    r"such as elsewhere\.jpg, are not beside it": COCO | {VAL_JSON: coco(["elsewhere.jpg"], CATEGORIES, [9])},
}


@pytest.mark.parametrize("message", WRONG)
def test_what_is_wrong_or_ambiguous_is_refused(message):
    with pytest.raises(MarinedetError, match=message):
        open_dataset(str(build(WRONG[message])))


def test_a_dataset_file_cannot_run_code():
    extra = "download: touch ran\nhook: !!python/object/apply:os.system [touch ran]\n"
    assert contents(build(USUAL | {"data.yaml": YAML + extra})) == CLEAN
    assert not list(Path().rglob("ran"))


class_name = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1, max_size=8).map(
    str.strip
)
objects = st.tuples(
    st.floats(0, 80), st.floats(0, 30), st.floats(1, 20), st.floats(1, 20), st.integers(0, 2), st.booleans()
)


@pytest.mark.parametrize("kind", ["yolo", "coco", "voc"])
@given(
    names=st.lists(
        class_name.filter(lambda name: plain_name(name) not in ("", "background", *IGNORED_NAMES)),
        min_size=3,
        max_size=3,
        unique_by=plain_name,
    ),
    images=st.lists(st.lists(objects, max_size=4, unique_by=lambda row: round(row[0])), min_size=1, max_size=3),
)
def test_each_format_round_trips(kind, names, images):
    with tempfile.TemporaryDirectory() as scratch:
        records = []
        for index, rows in enumerate([[(1, 2, 3, 4, 0, False)], *images]):
            table = np.float32(rows).reshape(-1, 6)
            boxes = np.concatenate([table[:, :2], table[:, :2] + table[:, 2:4]], axis=1)
            crowd = table[:, 5].astype(bool) & (kind != "yolo")
            labels = np.where(crowd & (table[:, 4] == 2), ANY_CLASS, table[:, 4]).astype(int)
            records.append(
                Record(picture(Path(scratch, f"{index}.jpg")), str(index), WIDTH, HEIGHT, boxes, labels, crowd)
            )
        splits = {"train": records, "val": records[:1]}
        cuts = {split: every_tile(part, None) for split, part in splits.items()}
        write_copy(Dataset("random", tuple(names), splits), cuts, Path(scratch, "copy"), kind, {})
        copy = open_dataset(str(Path(scratch, "copy")))
    assert (copy.names, copy.problems) == (tuple(names), {})
    for before, after in zip(records, copy.split("train"), strict=True):
        np.testing.assert_allclose(after.boxes, before.boxes, atol=2e-3)
        assert (after.labels.tolist(), after.crowd.tolist()) == (before.labels.tolist(), before.crowd.tolist())
