# What pack.py writes into each card, and into each weights file's own header.
data:
  boats:
    credit: 'Labels by Mihály Kocsis, `kocsismhly/MCoE-boat-detection`. Photos from Kaggle, "Boat types recognition"'
    licence: Labels from a GPL-3.0 repository. The photos' licence is not confirmed
  craft:
    credit: Roboflow Universe `some1/typesofships` v6
    licence: CC BY 4.0, as its uploader states
  outlines:
    credit: Roboflow Universe `personsthermaldrone/ship2-sxpwi` v3
    licence: CC BY 4.0, as its uploader states
  ships5:
    credit: Roboflow Universe `convert-g59qi/yolov5-1kjvs` v1
    licence: CC BY 4.0, as its uploader states
  seadronessee:
    credit: Varga, Kiefer, Messmer and Zell, SeaDronesSee v2, from its validation set
    licence: CC0
  lakeshore:
    credit: 'Jacob Solawetz, Roboflow "Aerial Maritime Drone"'
    licence: MIT
  demo:
    credit: Synthetic scenes that marinedet renders
    licence: Apache-2.0
licence_note: >-
  The code's Apache-2.0 licence does not speak for the training data. Check the data's own licences before you rely on
  these weights in a product.
not_for:
  - Finding people. There is no swimmer class, and swimmers were learned as background. No box never means no person.
  - Avoiding collisions on its own. It misses vessels, and knows no rocks, piers, ice or debris.
  - Navigating by buoys. It learned them from 86 real photos, misses most, and calls some of them vessels.
  - Thermal cameras, or real night with only navigation lights to see. It has not been scored on either.
  - Views from straight above, of which it has seen about a hundred.
  - Judging the false alarms of your own camera. Few of the images that chose `conf` are empty of vessels.
