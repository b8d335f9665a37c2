"""Tiny datasets whose photos tell their label by their size, so that a reader can be perfect."""

import csv
from io import BytesIO

from PIL import Image

STATES = ("HAND", "OFF", "AUTO")


def number_of(photo):
    width, height = Image.open(BytesIO(photo)).size
    return (height - 32) * 100 + width - 32


def label_of(number):
    if number % 4 == 3:
        return {"state": STATES[number % 3], "states": "|".join(STATES), "type": "selector"}
    value = number * 37 % 1000 / 100
    return {"value": value, "unit": "bar", "range_min": 0, "range_max": 10, "type": "pressure"}


def right_answer(photo, prompt=""):
    label = label_of(number_of(photo))
    answer = label.get("state") or f"{label['value']} bar"
    return f"<control_type>{label['type']}</control_type><result>{answer}</result>"


def write_dataset(folder, count, **columns):
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(count):
        Image.new("RGB", (32 + number % 100, 32 + number // 100), "gray").save(
            folder / f"{number}.jpg"
        )
        rows.append({"image": f"{number}.jpg", **label_of(number), **columns})
    with (folder / "labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return folder
