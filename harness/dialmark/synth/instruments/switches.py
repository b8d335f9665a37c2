"""Switches and lamps on a panel. Their legends name the states, as models are not told them."""

from dataclasses import replace
from random import Random

import numpy as np

from dialmark.synth.drawing.canvas import Canvas, bevel, ridge
from dialmark.synth.drawing.materials import (
    BAKELITE,
    BLACK,
    BLUE,
    CHROME,
    GREEN,
    GREY_PLASTIC,
    INK,
    IVORY,
    RED,
    RUBBER,
    STEEL,
    WHITE,
    Colour,
    Material,
    ink_on,
    shaded,
)
from dialmark.synth.drawing.shapes import band, disc, polar, rectangle, rounded, spoke, upright
from dialmark.synth.instruments.faces import legend_plate
from dialmark.synth.instruments.fittings import block, corner_screws, nameplate, screw, side_wall
from dialmark.synth.instruments.labels import SwitchLabel, state_at

_ON_OFF = (("ON", "I", "1"), ("OFF", "O", "0"))
_MANUAL, _AUTO = ("MANUAL", "MAN", "HAND"), ("AUTO", "AUTOMATIC")
_TWO_WAY = [
    (("ON",), ("OFF",)),
    (("ON",), ("OFF",)),
    (("ON",), ("OFF",)),
    (("RUN", "RUNNING"), ("STOP", "STOPPED")),
    (_AUTO, _MANUAL),
    (("LOCAL",), ("REMOTE",)),
]
_ROTARY = [
    (("HAND", "MANUAL"), ("OFF",), _AUTO),
    (("LOCAL",), ("OFF",), ("REMOTE",)),
    (("FWD", "FORWARD"), ("STOP", "STOPPED"), ("REV", "REVERSE")),
    (("OFF",), ("LOW",), ("MED", "MEDIUM"), ("HIGH",)),
    (("0", "OFF"), ("1",), ("2",), ("3",)),
    (("OFF",), ("L1",), ("L2",), ("L3",)),
    (("OFF",), ("ON",)),
    (_MANUAL, _AUTO),
]
# None of these is the name of a state.
_LOADS = ["PUMP", "FAN", "HEATER", "CONVEYOR", "MIXER", "COMPRESSOR", "FEEDER", "LIGHTING"]
_LENSES = [(255, 44, 30), (30, 240, 100), (255, 170, 20), (50, 130, 255)]


def toggle(canvas: Canvas, rng: Random, share: float) -> SwitchLabel:
    # Either legend may be at either end, so the lever's direction alone says nothing.
    state = state_at("toggle", rng.choice(_TWO_WAY), share)
    first = rng.choice([0, 0, 0, 180, 90, 270])
    sideways = first % 180 != 0
    face = legend_plate(canvas, rng, *((1.15, 0.6) if sideways else (0.62, 1.0)))
    nameplate(canvas.at(0, -0.8 if sideways else -1.18), rng, _load_name(rng))
    for side, names in enumerate(state.states):
        place = canvas.at(*polar(0.88 if sideways else 0.82, first + 180 * side))
        place.text(
            names[0], 0.17, face.ink, face.typeface, fit=0.46 if sideways else 1, protect=True
        )

    hexagon = np.array([polar(0.38, 60 * corner) for corner in range(6)])
    collar = canvas.at(angle=rng.uniform(0, 60))
    collar.shadow(hexagon, 0.04)
    collar.fill(shaded(STEEL.colour, 0.72), hexagon)
    collar.round(STEEL, 0.32, bevel(0.05))
    collar.round(CHROME, 0.23, ridge(0.07), hollow=True)
    collar.fill((16, 16, 18), disc(0.165))
    lever = canvas.at(angle=first + 180 * state.index)
    lever.shadow(upright([(0, 0.07), (0.6, 0.12)]), 0.13)
    material = rng.choice([CHROME, CHROME, STEEL, Material(RED, 0.6)])
    lever.round(CHROME, 0.13, bevel(0.13))
    for step in range(3):
        radius = 0.075 + 0.017 * step
        lever.at(0, -0.2 - 0.11 * step).solid(material, radius, 0.2, radius, bevel(radius))
    lever.protect(rectangle(-0.25, -0.66, 0.25, 0.25))
    return state


def selector(canvas: Canvas, rng: Random, share: float) -> SwitchLabel:
    state = state_at("selector", rng.choice(_ROTARY), share)
    face = legend_plate(canvas, rng, 1.1, 1.05)
    corner_screws(canvas, rng, 0.97, 0.92, 0.05)
    face.write(canvas.at(0, 0.86), _load_name(rng), 0.1)
    count = len(state.states)
    pitch = {2: 90, 3: rng.choice([48, 60]), 4: 45}[count]
    angles = [pitch * (position - (count - 1) / 2) for position in range(count)]
    pivot = canvas.at(0, 0.1)
    for names, angle in zip(state.states, angles, strict=True):
        pivot.fill(face.ink, spoke(0.57, 0.66, angle, 0.025))
        place = pivot.at(*polar(0.86, angle))
        place.text(names[0], 0.14, face.ink, face.typeface, fit=0.5, protect=True)

    side_wall(pivot, BAKELITE, (0.5, 0.5), 0.5, 0.08)
    pivot.round(rng.choice([CHROME, BAKELITE]), 0.52, ridge(0.1))
    material = rng.choice([BAKELITE, BAKELITE, RUBBER, Material(RED, 0.5)])
    pivot.round(material, 0.42, bevel(0.08))
    handle = pivot.at(angle=angles[state.index])
    tail = rng.choice([0.42, 0.42, 0.56])
    grip = handle.at(0, (tail - 0.52) / 2)
    block(grip, material, 0.135, (tail + 0.52) / 2, 0.11, 0.16, 0.08)
    handle.fill((238, 238, 232), upright([(0.1, 0.028), (0.42, 0.028), (0.51, 0.012)]))
    handle.protect(rectangle(-0.2, -0.7, 0.2, 0.2))
    return state


def rocker(canvas: Canvas, rng: Random, share: float) -> SwitchLabel:
    """Draw a rocker switch. The end that lies flat is the state, and the other stands up."""
    state = state_at("rocker", _ON_OFF, share)
    nameplate(canvas.at(0, -1.14), rng, _load_name(rng))
    canvas = replace(canvas, lean=(rng.choice([-1, 1]) * rng.uniform(0.35, 0.5), 0))
    block(canvas, rng.choice([BAKELITE, RUBBER, GREY_PLASTIC]), 0.62, 0.88, 0.07, 0.06, 0.06)
    canvas.fill((8, 8, 9), rounded(0.48, 0.74, 0.03))
    on_top = rng.random() < 0.75
    on = state.index == 0
    colour = rng.choice([(186, 34, 30), (34, 132, 74), (62, 62, 66), (214, 212, 204)])
    legends = rng.choice([("I", "O"), ("ON", "OFF")])
    down = -1 if on == on_top else 1  # the side of the y axis that is pressed in

    def corners(*places: tuple[float, float, float]) -> np.ndarray:
        return np.array([(x + canvas.lean[0] * z, -down * y) for x, y, z in places])

    canvas.fill(shaded(colour, 0.8), rectangle(-0.44, 0, 0.44, down * 0.7))
    pit = rectangle(-0.44, down * 0.58, 0.44, down * 0.72)
    canvas.fill(BLACK, pit, opacity=0.55, blur=0.06)
    ridge_left, ridge_right = (-0.48, 0.56, 0.5), (0.48, 0.56, 0.5)
    slope = corners((-0.44, 0, 0), (0.44, 0, 0), ridge_right, ridge_left)
    end = corners(ridge_left, ridge_right, (0.44, 0.72, 0), (-0.44, 0.72, 0))
    canvas.shadow(np.vstack([slope[:2], end[2:]]), 0.13)
    for x, top in ((-0.44, ridge_left), (0.44, ridge_right)):
        canvas.fill(shaded(colour, 0.42), corners((x, 0, 0), top, (x, 0.72, 0)))
    canvas.fill(shaded(colour, 0.58), end)
    canvas.fill(shaded(colour, 1.1), slope)
    canvas.fill(BLACK, rectangle(-0.42, -0.07, 0.42, 0.07), opacity=0.25, blur=0.08)
    edge = corners((-0.45, 0.5, 0.45), (0.45, 0.5, 0.45), ridge_right, ridge_left)
    canvas.fill(WHITE, edge, opacity=0.4, blur=0.02)
    ink = ink_on(shaded(colour, 0.9))
    canvas.at(0, down * 0.36).text(legends[state.index], 0.24, ink)
    canvas.at(*corners((0, 0.3, 0.27))[0]).text(legends[1 - state.index], 0.2, ink)
    canvas.protect(rectangle(-0.5, -0.72, 0.5, 0.72))
    return state


def breaker(canvas: Canvas, rng: Random, share: float) -> SwitchLabel:
    """Draw a miniature circuit breaker on its rail."""
    state = state_at("breaker", ((*_ON_OFF[0], "CLOSED"), (*_ON_OFF[1], "OPEN")), share)
    poles, body = rng.randint(1, 3), rng.choice([IVORY, Material((214, 216, 216), 0.2)])
    rating = f"{rng.choice('BCD')}{rng.choice([6, 10, 16, 20, 32, 63])}"
    has_flag, half = rng.random() < 0.5, 0.29
    rail = ((0, 0.8), (0.02, 0), (0.08, 0), (0.1, -0.8), (0.14, 0.05), (0.4, 0))
    canvas.raised(-0.3).at(angle=90).rod(STEEL, 0.4, 6, rail)
    centres = [2 * half * (pole - (poles - 1) / 2) for pole in range(poles)]
    for x in centres:
        wire = Material(rng.choice([(110, 66, 40), (30, 30, 32), BLUE, (120, 122, 124)]))
        canvas.raised(-0.2).at(x).rod(wire, 0.06, 6, bevel(0.06))
    block(canvas.raised(-0.12), body, half * poles, 1.12, 0.03, 0.3, 0.03)
    for x in centres:
        for y in (-0.93, 0.93):
            terminal = canvas.raised(-0.12).at(x, y)
            terminal.fill((34, 34, 34), disc(0.135))
            screw(terminal, rng, 0.1)
    side_wall(canvas, body, (half * poles, 0.72), 0.03, 0.12)
    up = -1 if state.index == 0 else 1
    for x in centres:
        pole = canvas.at(x)
        pole.solid(body, half, 0.72, 0.02, bevel(0.02))
        pole.at(-0.09 * has_flag, -0.57).text(rating, 0.11, INK)
        if has_flag:
            pole.fill(RED if state.index == 0 else GREEN, rectangle(0.1, -0.62, 0.23, -0.52))
        pole.at(0, -0.35).text("I ON", 0.1, INK, protect=True)
        pole.at(0, 0.6).text("O OFF", 0.1, INK, protect=True)
        pole.at(0, 0.125).solid(RUBBER, 0.16, 0.35, 0.03, ((0, -0.9), (0.03, 0)))
    material = rng.choice([BAKELITE, Material(BLUE), Material((216, 96, 28))])
    for x in centres:
        canvas.at(x, 0.125 + up * 0.06, 90).rod(material, 0.2, 0.13, bevel(0.2))
    handle = canvas.raised(0.12).at(0, 0.125 + up * 0.24)
    block(handle, material, half * poles - 0.07, 0.1, 0.04, 0.14, 0.06)
    canvas.protect(rectangle(-half * poles, -0.25, half * poles, 0.5))
    return state


def indicator(canvas: Canvas, rng: Random, share: float) -> SwitchLabel:
    state = state_at(
        "indicator",
        (("ON", "LIT", "ILLUMINATED"), ("OFF", "UNLIT", "NOT LIT", "NOT ILLUMINATED")),
        share,
    )
    nameplate(canvas.at(0, -0.85), rng, _load_name(rng))
    colour: Colour = rng.choice(_LENSES)
    lit = state.index == 0
    collar = rng.choice([CHROME, BAKELITE, STEEL])
    side_wall(canvas, collar, (0.55, 0.55), 0.55, 0.2)
    canvas.round(collar, 0.56, ridge(0.13))
    if lit:
        canvas.fill(colour, disc(0.56), opacity=0.6, blur=0.2)
    canvas.round(Material(shaded(colour, 1 if lit else 0.24), 0.85), 0.44, bevel(0.4))
    for radius in rng.choice([(), (0.14, 0.24, 0.34)]):
        canvas.fill(BLACK, band(radius, radius + 0.014, 0, 360), opacity=0.3)
    if lit:
        canvas.fill(colour, disc(0.42), opacity=0.8, blur=0.04)
        canvas.fill((255, 252, 236), disc(0.22), opacity=0.95, blur=0.09)
    canvas.protect(disc(0.4))
    return state


def _load_name(rng: Random) -> str:
    return f"{rng.choice(_LOADS)} {rng.randint(1, 9)}{rng.randint(1, 9)}"
