# For photos that are mostly close-ups, and a camera that will see small, distant objects among clutter.
augment: 1
collage: 0.4
mosaic: 0.15
mixup: 0
photometric: 0.3
zoom_out: 0.2
max_zoom_out: 8
crop: 0.4
scale: 0.35
degrees: 0
native: 0.25
background: 0.22
backdrop: 0.85
paste: 0.3
blur: 0.15
strong_span: [0, 1]
mosaic_span: [0, 1]
