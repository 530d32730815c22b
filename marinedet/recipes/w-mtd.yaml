# W-MTD as published, for distill: DEIM's recipe for D-FINE-N in both stages, and the paper's loss weights.
# Train the teacher first, with marinedet train model=dfine-s cfg=deim-s.
epochs: 160
imgsz: [640, 640]
batch: 128
queries: 300
denoising: 100
optimizer: adamw
lr0: 0.0008
backbone_lr: 0.5
lrf: 1
weight_decay: 0.0001
warmup: 0.0135  # 2,000 of COCO's 147,840 steps
augment: 1
scale: 0
strong_span: [0.025, 0.925]
mosaic_span: [0.025, 0.4875]
feature_weight: 0.01
