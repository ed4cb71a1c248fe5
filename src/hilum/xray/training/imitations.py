"""Pictures that are not frontal chest films, made from ones that are, or from nothing.

Few sites keep examples of what the gate should refuse. Parts and rearrangements of real films share their
texture, so the gate can tell them apart only by learning how a whole chest is laid out.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from hilum.training.augmentation import noise
from hilum.xray.anatomy import View

Random = np.random.Generator
_SIDE_PX = 192
_TURNS = (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)


def imitate(film: Image.Image, other: Image.Image, random: Random) -> tuple[Image.Image, View]:
    """A picture to refuse, and what it is, made from one or both frontal films."""
    weights = np.array([weight for _, _, weight in _MAKERS])
    make, view, _ = _MAKERS[random.choice(len(_MAKERS), p=weights / weights.sum())]
    return make(_square(film), _square(other), random), view


def _square(image: Image.Image, box: tuple[float, float, float, float] = (0, 0, 1, 1)) -> Image.Image:
    left, top, right, bottom = np.array(box) * (image.size * 2)
    return image.resize((_SIDE_PX, _SIDE_PX), Image.Resampling.BILINEAR, (left, top, right, bottom))


def _turned(film: Image.Image, _: Image.Image, random: Random) -> Image.Image:
    return film.transpose(_TURNS[random.integers(len(_TURNS))])


def _negative(film: Image.Image, _: Image.Image, random: Random) -> Image.Image:
    return ImageOps.invert(film)


def _lateral(film: Image.Image, other: Image.Image, random: Random) -> Image.Image:
    """One lung field with the spine at its edge, the two halves of a chest laid over each other."""
    box = (random.uniform(0, 0.08), 0, random.uniform(0.5, 0.62), 1)
    second = ImageOps.mirror(film if random.random() < 0.6 else other)
    blend = Image.blend(_square(film, box), _square(second, box), random.uniform(0, 0.5))
    # Air in front of and behind the patient.
    body = Image.new("L", blend.size)
    left, right = random.uniform(-0.15, 0.18) * _SIDE_PX, random.uniform(0.82, 1.15) * _SIDE_PX
    ImageDraw.Draw(body).ellipse((left, -0.25 * _SIDE_PX, right, 1.6 * _SIDE_PX), 255)
    return ImageChops.multiply(blend, body.filter(ImageFilter.BoxBlur(6))) if random.random() < 0.6 else blend


def _part(film: Image.Image, _: Image.Image, random: Random) -> Image.Image:
    """A close-up, the abdomen, or the neck and shoulders."""
    kind, size = random.random(), random.uniform(0.15, 0.4)
    left, top = random.uniform(0, 1 - size, 2)
    if kind < 0.5:
        return _square(film, (left, top, left + size, top + size))
    inset = random.uniform(0, 0.25)
    return _square(film, (inset, 1 - size * 0.9, 1 - inset, 1) if kind < 0.85 else (inset, 0, 1 - inset, size * 0.6))


def _tiled(film: Image.Image, other: Image.Image, random: Random) -> Image.Image:
    """Several films in one figure, or one film's tiles out of order."""
    shuffled = random.random() < 0.4
    across, down = (3, 3) if shuffled else ((2, 1), (2, 2), (1, 2))[random.integers(3)]
    sheet = Image.new("L", (_SIDE_PX * across, _SIDE_PX * down))
    for place, pick in enumerate(random.permutation(across * down)):
        row, column = divmod(int(pick), across)
        cut = (column / across, row / down, (column + 1) / across, (row + 1) / down)
        tile = _square(film, cut) if shuffled else (film, other)[pick % 2]
        sheet.paste(tile, (place % across * _SIDE_PX, place // across * _SIDE_PX))
    return _square(sheet)


def _limb(_: Image.Image, __: Image.Image, random: Random) -> Image.Image:
    """The shadows of tubes of bone inside a tube of flesh."""
    y, x = np.mgrid[-1 : 1 : _SIDE_PX * 1j, -1 : 1 : _SIDE_PX * 1j]

    def tube(centre: float, radius: float) -> np.ndarray:
        width = radius * (1 + 0.25 * np.sin(y * random.uniform(1, 4) + random.uniform(0, 6)))
        shadow: np.ndarray = np.sqrt(np.maximum(1 - ((x - centre - y * random.normal(0, 0.08)) / width) ** 2, 0))
        return shadow

    flesh = random.uniform(0.3, 0.9)
    values = 0.45 * tube(0, flesh)
    for _bone in range(random.integers(1, 6)):
        joint = np.minimum(np.abs(y - random.uniform(-1, 1)) * 20, 1)
        values += 0.35 * tube(random.uniform(-0.6, 0.6) * flesh, random.uniform(0.05, 0.22)) * joint
    return _greys(values * (1 + 0.05 * noise(48, (_SIDE_PX,) * 2, random))).rotate(
        random.choice((0, 0, 90)) + random.normal(0, 15)
    )


def _scene(_: Image.Image, __: Image.Image, random: Random) -> Image.Image:
    """Overlapping shapes of every size, which have the statistics of photographs; or clouds; or a page."""
    kind = random.random()
    clouds = sum(
        noise(cells, (_SIDE_PX,) * 2, random) * cells ** -random.uniform(0, 1.5) for cells in (3, 6, 16, 48, 128)
    )
    if kind < 0.25:
        return _greys(np.asarray(clouds))
    image = Image.new("L", (_SIDE_PX, _SIDE_PX), int(random.integers(256)))
    draw = ImageDraw.Draw(image)
    for _shape in range(random.integers(2, 60)):
        centre, grey = random.uniform(0, _SIDE_PX, 2), int(random.integers(256))
        half = _SIDE_PX * 0.5 * random.uniform(0.15, 1) ** 2 * random.uniform(0.3, 1, 2)
        if kind < 0.35:
            draw.text((8, centre[1]), "".join(random.choice(list("etaoin shrdlu"), 30)), grey)
        else:
            (draw.ellipse if random.random() < 0.6 else draw.rectangle)((*(centre - half), *(centre + half)), grey)
    softened = image.filter(ImageFilter.BoxBlur(int(random.choice((0, 1, 4)))))
    return Image.blend(softened, _greys(np.asarray(clouds)), random.uniform(0, 0.5))


def _greys(values: np.ndarray) -> Image.Image:
    return Image.fromarray(((values - values.min()) / (np.ptp(values) + 1e-6) * 255).astype(np.uint8))


_MAKERS: tuple[tuple[Callable[[Image.Image, Image.Image, Random], Image.Image], View, float], ...] = (
    (_turned, View.TURNED, 2),
    (_negative, View.NEGATIVE, 1.5),
    (_lateral, View.LATERAL, 3),
    (_part, View.OTHER, 2.5),
    (_tiled, View.OTHER, 1),
    (_limb, View.OTHER, 0.7),
    (_scene, View.OTHER, 1.5),
)
