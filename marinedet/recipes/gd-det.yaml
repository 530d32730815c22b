# GD-Det's published recipe (Table 1).
epochs: 200
imgsz: [416, 416]
batch: 16
optimizer: sgd
lr0: 0.01
momentum: 0.937
weight_decay: 0.0005
cooldown: [0, 1]  # a cosine over the whole run
lrf: 0.01
clip: 10
