# DEIM's published COCO recipe for D-FINE-S. Spans are its epochs divided by 132.
epochs: 132
imgsz: [640, 640]
batch: 32
queries: 300
denoising: 100
optimizer: adamw
lr0: 0.0004
backbone_lr: 0.5
lrf: 0.5
cooldown: [0.485, 0.909]
weight_decay: 0.0001
warmup: 0.0041  # 2,000 of COCO's 487,872 steps
augment: 1
scale: 0
multi_scale: 0.333
strong_span: [0.03, 0.909]
mosaic_span: [0.03, 0.485]
