# Named datasets for data=. docs/data.md explains the keys.
# None of the public sets downloads without a login or a form: unpack each into datasets/NAME.

wsodd:
  about: Water Surface Object Detection Dataset (Zhou et al., 2021)
  url: https://github.com/sunjiaen/WSODD
  licence: none stated
  holds: image/ and annotation/
  format: voc
  names: [boat, ship, ball, bridge, rock, person, rubbish, mast, buoy, platform, harbor, tree, grass, animal]

seaships:
  about: SeaShips (Shao et al., 2018)
  url: https://github.com/jiaming-wang/SeaShips
  licence: none stated
  holds: JPEGImages/, Annotations/ and ImageSets/Main/
  format: voc
  names: [ore carrier, bulk cargo carrier, general cargo ship, container ship, fishing boat, passenger ship]

seadronessee:
  about: SeaDronesSee object detection v2 (Varga, Kiefer, Messmer and Zell)
  url: https://seadronessee.cs.uni-tuebingen.de
  licence: CC0
  holds: images/ and annotations/
  train: annotations/instances_train.json
  val: annotations/instances_val.json

afo:
  about: AFO, the Aerial dataset of Floating Objects
  url: https://www.kaggle.com/datasets/jangsienicajzkowy/afo-aerial-dataset-of-floating-objects
  licence: CC BY-NC-SA 3.0 IGO, which forbids commercial use
  holds: PART_1/, PART_2/ and PART_3/
  train: PART_1/PART_1/train.txt
  val: PART_1/PART_1/validation.txt
  test: PART_1/PART_1/test.txt
  labels: PART_1/PART_1/6categories
  names: PART_1/PART_1/6categories.names

mood:
  about: W-MTD's Maritime Object Omni-Dataset. The paper gives neither its class mapping nor its split; these are ours.
  sources:
    - wsodd
    - data: seaships
      rename: {fishing boat: boat, "*": ship}
    - data: seadronessee
      rename: {swimmer: person, jetski: boat}
  names: [harbor, boat, ship, animal, ball, bridge, person, life_saving_appliances, buoy, rock, platform, rubbish,
          mast, tree, grass]
  split: [4, 1]

mini-afo-fog:
  about: GD-Det's small foggy set. Each crop stays in its frame's AFO split, so afo can be the source set.
  data: afo
  crops:
    tile: 416
    per_class: 1250
    shares: [8, 1, 1]
    weather: {clear: 1, haze: 2}  # half of all haze is light and half dense
