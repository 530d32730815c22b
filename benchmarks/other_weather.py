"""mAP under weather that marinedet did not write: albumentations' fog, rain and darkness.

    python benchmarks/other_weather.py DATASET WEIGHTS [WEIGHTS ...]

Needs albumentations 2.0.8 (MIT), which is no dependency of the package.
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2

import marinedet

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A

WEATHERS = {
    "clear": [],
    "fog": [A.RandomFog(fog_coef_range=(0.4, 0.9), alpha_coef=0.15, p=1)],
    "rain": [A.RandomRain(rain_type="heavy", blur_value=3, p=1)],
    "downpour": [A.RandomRain(rain_type="torrential", blur_value=3, p=1)],
    "dark": [A.RandomGamma((160, 240), p=1), A.MultiplicativeNoise((0.3, 0.6), p=1), A.ShotNoise((0.001, 0.003), p=1)],
}

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    rows: dict[str, list[str]] = {model: [] for model in sys.argv[2:]}
    with tempfile.TemporaryDirectory() as scratch:
        for name, steps in WEATHERS.items():
            copy, weather = Path(scratch, name), A.Compose(steps, seed=0)
            marinedet.survey(data=sys.argv[1], split="val", output=copy, project=scratch)
            for path in sorted(copy.glob("images/val/*")) if steps else ():
                image = weather(image=cv2.imread(str(path))[..., ::-1].copy())["image"]
                path.write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())
            for model, row in rows.items():
                result = marinedet.val(model=model, data=copy, plots=False, project=scratch)
                row.append(f"{100 * result.metrics['clear']['mAP']:.1f}")
    print(f"| mAP, % | {' | '.join(WEATHERS)} |\n|{'---|' * (len(WEATHERS) + 1)}")
    for model, row in rows.items():
        print(f"| {model} | {' | '.join(row)} |")
