"""The registry's public layouts in miniature, sets made from others, and the data verb."""

import shutil
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from miniature import BOX, ROW, coco, contents, picture, voc, write

import marinedet
from marinedet import MarinedetError
from marinedet.data.load import load_dataset, open_dataset
from marinedet.data.records import ANY_CLASS
from marinedet.data.registry import registry
from marinedet.media.images import read_image

DRONE_CLASSES = dict(enumerate(["ignored", "swimmer", "boat", "jetski", "life_saving_appliances", "buoy"]))
AFO_CLASSES = ("human", "wind/sup-board", "boat", "bouy", "sailboat", "kayak")


@pytest.fixture
def public():
    for index in range(30):
        picture(f"datasets/wsodd/image/1.{index}.jpg")
        write(f"datasets/wsodd/annotation/1.{index}.xml", voc("boat", "ball"))
    for index, split in enumerate(("train", "val", "test")):
        picture(f"datasets/seaships/JPEGImages/00{index}.jpg")
        write(f"datasets/seaships/Annotations/00{index}.xml", voc("fishing boat", "ore carrier"))
        write(f"datasets/seaships/ImageSets/Main/{split}.txt", f"00{index}\n")
    for index, split in enumerate(("train", "val")):
        picture(f"datasets/seadronessee/images/{split}/{index}.jpg")
        write(
            f"datasets/seadronessee/annotations/instances_{split}.json",
            coco([f"{index}.jpg"], DRONE_CLASSES, DRONE_CLASSES),
        )
    first = Path("datasets/afo/PART_1/PART_1")
    write(first / "6categories.names", "\n".join(AFO_CLASSES))
    for part, split in enumerate(("train", "validation", "test"), start=1):
        stems = [f"{split[:2]}_{index}" for index in range(6)]
        write(first / f"{split}.txt", "".join(f"{stem}.jpg\n" for stem in stems))
        for index, stem in enumerate(stems):
            picture(f"datasets/afo/PART_{part}/PART_{part}/images/{stem}.jpg", 900, 500)
            write(first / f"6categories/{stem}.txt", "0 0.1 0.1 0.04 0.04\n3 0.9 0.9 0.05 0.05" if index else "")
            write(first / f"1category/{stem}.txt", "0 0.5 0.5 0.5 0.5")


def sizes(dataset):
    return {split: len(records) for split, records in dataset.splits.items()}


def class_counts(dataset):
    return Counter(dataset.names[label] for record in dataset.split("all") for label in record.objects()[1])


def test_the_public_layouts_load_by_name_or_by_folder(public):
    expected = {
        "wsodd": (30, {"boat": 30, "ball": 30}),
        "seaships": (3, {"fishing boat": 3, "ore carrier": 3}),
        "seadronessee": (2, dict.fromkeys(list(DRONE_CLASSES.values())[1:], 2)),
        "afo": (18, {"human": 15, "bouy": 15}),
    }
    for name, (images, counts) in expected.items():
        for data in (name, f"datasets/{name}"):
            dataset = open_dataset(data)
            assert (sum(sizes(dataset).values()), class_counts(dataset)) == (images, counts), data
    assert sizes(open_dataset("afo")) == {"train": 6, "val": 6, "test": 6}
    assert (open_dataset("afo").names, open_dataset("afo").problems) == (AFO_CLASSES, {})


def test_mood_merges_three_sets_into_fifteen_classes(public):
    mood = open_dataset("mood")
    assert len(mood.names) == 15
    counts = {"boat": 30 + 3 + 4, "ball": 30, "ship": 3, "person": 2, "life_saving_appliances": 2, "buoy": 2}
    assert class_counts(mood) == counts
    assert (list(mood.splits), sum(sizes(mood).values()), mood.problems) == (["train", "val"], 35, {})
    assert sum((record.labels == ANY_CLASS).sum() for record in mood.split("all")) == 2


def test_mini_afo_fog_is_hazy_crops_that_keep_their_frames_split(public):
    mini = open_dataset("mini-afo-fog")
    assert mini.names == AFO_CLASSES
    assert {(record.width, record.height) for record in mini.split("all")} == {(416, 416)}
    assert all(record.path.name[:2] == split[:2] for split, records in mini.splits.items() for record in records)
    assert class_counts(mini) == {"human": 15, "bouy": 15}
    assert {record.path.suffix for record in mini.split("all")} == {".jpg", ".png"}  # clear and hazy
    write("few.yaml", "data: afo\ncrops: {tile: 416, per_class: 4, shares: [2, 1, 1]}")
    assert sizes(open_dataset("few.yaml")) == {"train": 4, "val": 2, "test": 2}


@pytest.mark.parametrize("name", registry())
def test_a_missing_set_says_where_to_get_it_and_where_to_put_it(name, monkeypatch):
    monkeypatch.setenv("MARINEDET_DATASETS", "store")
    with pytest.raises(MarinedetError, match=r"is not at .*store.*Download it from https://.*licence"):
        open_dataset(name)


def flat(folder, count, suffix=""):
    write(f"{folder}/classes.txt", "buoy\nboat")
    for index in range(count):
        picture(f"{folder}/{index}{suffix}.jpg")
        write(f"{folder}/{index}{suffix}.txt", ROW + "0 0.5 0.5 0.1 0.1")


def test_a_set_with_no_val_split_gets_a_stable_one_and_says_so(caplog):
    flat("set", 100)
    first = {record.key for record in load_dataset("set").split("val")}
    assert 10 <= len(first) <= 30
    assert "held out as val" in caplog.text
    flat("set", 150)
    shutil.move("set", "moved")
    assert {r.key for r in open_dataset("moved").split("val") if int(r.path.stem) < 100} == first
    flat("two", 2)
    assert sizes(open_dataset("two")) == {"train": 1, "val": 1}


def test_augmented_copies_of_a_photo_share_a_split():
    for copy in ("a1", "b2"):
        flat("set", 20, f"_jpg.rf.{copy}")
    assert set(Counter(stem.split("_")[0] for stem in contents("set")["val"]).values()) == {2}


def test_a_yaml_merges_renames_drops_and_weights():
    flat("one", 10)
    flat("two", 20)
    one, two = (sizes(open_dataset(name)) for name in ("one", "two"))
    sources = "- {data: ../one, weight: 3, rename: {boat: vessel}}\n"
    sources += "- {path: ../two, weight: 0.5, drop: buoy, rename: {'*': Vessel}}"
    write("sets/mine.yaml", f"sources:\n{sources}\nnames: [vessel, buoy]")
    mine = open_dataset("sets/mine.yaml")
    assert mine.names == ("vessel", "buoy")
    assert sizes(mine) == {"train": 3 * one["train"] + round(two["train"] / 2), "val": one["val"] + two["val"]}
    assert class_counts(mine)["buoy"] == 10
    write("quiet.yaml", "data: one\nignore: [buoy]")
    assert {tuple(record.labels) for record in open_dataset("quiet.yaml").split("val")} == {(0, ANY_CLASS)}
    for line, message in (("rename: {bot: x}", "Did you mean 'boat'"), ("names: [boat]", "not in names: buoy")):
        with pytest.raises(MarinedetError, match=message):
            open_dataset(str(write("bad.yaml", f"data: one\n{line}")))


def test_the_data_verb_reports_problems_and_still_succeeds(scenes, cli):
    shutil.copytree(scenes, "set")
    write("set/data.yaml", 'train: images/train\nval: images/val\nnames: ["[bold]x[/]", "=1+1\\e[2J"]')
    first, second = sorted(Path("set/images/train").iterdir())[:2]
    cv2.imwrite("set/images/val/copy.png", read_image(first))
    second.write_bytes(second.read_bytes()[:1500])
    result = cli("data", data="set")
    assert result.exit_code == 0
    assert all(text in result.output for text in ("[bold]x[/]", "=1+1\\x1b[2J", "two splits", "copy.png", second.name))
    assert read_image(Path("runs/data/contact_sheet.jpg")).shape[1] > 1000


def test_tiles_carry_their_part_of_each_box():
    picture("set/val/a.jpg")
    write("set/val/a.xml", voc("boat"))
    marinedet.survey(data="set", output="tiles", tile=36, format="voc")
    tiles = contents("tiles")["val"]
    assert len(tiles) == 8
    assert (tiles["a_0_0"], tiles["a_21_14"], tiles["a_43_0"]) == (
        [("boat", 20, 10, 36, 30)],
        [("boat", 0, 0, 19, 16)],
        [],
    )
    difference = (
        read_image(Path("tiles/images/val/a_21_14.jpg")).astype(int) - read_image(Path("set/val/a.jpg"))[14:, 21:57]
    )
    assert np.abs(difference).mean() < 3


def test_a_copy_keeps_namesakes_apart_and_overwrites_nothing():
    for folder in ("north", "south"):
        picture(f"set/val/{folder}/a.jpg")
        write(f"set/val/{folder}/a.xml", voc(folder))
    marinedet.survey(data="set", output="copy")
    assert list(contents("copy")["val"].values()) in (
        [[("north", *BOX)], [("south", *BOX)]],
        [[("south", *BOX)], [("north", *BOX)]],
    )
    for output, message in (("copy", "already exists"), ("set/copy", "inside the dataset")):
        with pytest.raises(MarinedetError, match=message):
            marinedet.survey(data="set", output=output)


def test_demo_is_always_called_synthetic():
    demo = open_dataset("demo")
    assert (demo.title, demo.names, sizes(demo)) == ("demo (synthetic)", ("vessel", "buoy"), {"train": 256, "val": 48})
