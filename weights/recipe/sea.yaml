# The training data of the bundled weights. Paths start at `data`, a link that train.py makes beside its copy of this file.
# Only train splits are named. The val split here is held out of them, and chooses the epoch and the threshold.
names: [vessel, buoy]
sources:
  - path: data/boats
    train: images/train
    names: [cruise ship, ferry boat, freight boat, gondola, inflatable boat, kayak, paper boat, sailboat, buoy]
    rename: {buoy: buoy, "*": vessel}
    split: [11, 1]
    weight: 4
  - path: data/craft
    train: images/train
    names: [supply, bulk carrier, buoy, combat, container, kayak, patrol, sailing, tug, yacht]
    rename: {buoy: buoy, "*": vessel}
    split: [24, 1]
    weight: 2
  - path: data/outlines
    train: images/train
    names: [vessel]
    split: [99, 1]
  - path: data/ships5
    train: images/train
    names: [cargo, carrier, cruise, tanker, warship]
    rename: {"*": vessel}
    split: [49, 1]
  - path: data/seadronessee
    train: annotations/instances_train.json
    rename: {boat: vessel, jetski: vessel}
    drop: [swimmer, life_saving_appliances]
    split: [11, 1]
    weight: 2
  - path: data/lakeshore
    train: train
    rename: {boat: vessel, jetski: vessel}
    drop: [dock, lift]
    split: [19, 1]
    weight: 3
  - path: demo
    train: images/train
    names: [vessel, buoy]
    split: [24, 1]
