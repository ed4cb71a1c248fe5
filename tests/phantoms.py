"""A chest of known volumes, sampled on any grid and saved as scanners and converters save it."""

import io
import math
from dataclasses import dataclass

import nibabel
import numpy as np
from pydicom import Dataset, uid

RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Ellipsoid:
    centre_mm: tuple
    radii_mm: tuple

    @property
    def ml(self):
        return 4 / 3 * math.pi * math.prod(self.radii_mm) / 1000

    def holds(self, points):
        return sum(((x - c) / r) ** 2 for x, c, r in zip(points, self.centre_mm, self.radii_mm, strict=True)) <= 1


# In LPS, so x grows towards the patient's left.
RIGHT_LUNG = Ellipsoid((-72, 0, 0), (58, 78, 105))
LEFT_LUNG = Ellipsoid((76, 6, 0), (46, 68, 95))
LESION = Ellipsoid((-80, 26, -20), (30, 32, 40))


def grid(spacing_mm=(2.0, 2.0, 4.0), tilt_degrees=0, z_mm=(-130, 130)):
    """A shape and its affine. A tilted gantry leans the slices, and still moves the bed along z."""
    shape = np.ceil(np.divide((360, 290, z_mm[1] - z_mm[0]), spacing_mm)).astype(int)
    tilt = math.radians(tilt_degrees)
    affine = np.diag([*spacing_mm, 1.0])
    affine[1:3, 1] = spacing_mm[1] * math.cos(tilt), spacing_mm[1] * math.sin(tilt)
    affine[:3, 3] = np.array((0.3, 0.2, sum(z_mm) / 2)) - affine[:3, :3] @ (shape - 1) / 2
    return tuple(shape), affine


def points(shape, affine, shift=0.0):
    i, j, k = (each.astype(np.float32) for each in np.ogrid[tuple(map(slice, shape))])
    return [row[0] * i + row[1] * j + row[2] * (k + shift) + row[3] for row in affine[:3].astype(np.float32)]


def chest(shape, affine, lesion=LESION, lesion_hu=-420, lungs=(RIGHT_LUNG, LEFT_LUNG), seed=0):
    """Hounsfield units, indexed [i, j, k]. Each voxel is the mean across its slice's thickness."""
    layers = []
    for shift in (-1 / 3, 0, 1 / 3):
        x, y, _ = at = points(shape, affine, shift)
        hu = np.where((x / 165) ** 2 + (y / 115) ** 2 <= 1, np.float32(35), np.float32(-1000))
        hu[x**2 + (y - 75) ** 2 <= 17**2] = 500
        for lung in lungs:
            hu[lung.holds(at)] = -860
        if lesion:
            hu[lesion.holds(at)] = lesion_hu
        layers.append(hu)
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32) * 12
    return np.rint(sum(layers) / 3 + noise).astype(np.int16)


def reordered(values, affine, axes, flips):
    """The same voxels with their axes swapped and reversed, by nibabel."""
    image = nibabel.Nifti1Image(values, RAS @ affine).as_reoriented(np.column_stack([axes, flips]))
    return np.asarray(image.dataobj), RAS @ image.affine


def save_nifti(path, values, affine):
    nibabel.save(nibabel.Nifti1Image(values, RAS @ affine), path)
    return path


def slice_dataset(values, affine, index, series="1.2.3", intercept=-1024, **tags):
    spacing = np.linalg.norm(affine[:3, :2], axis=0)
    dataset = Dataset()
    dataset.SOPClassUID, dataset.Modality, dataset.SeriesInstanceUID = uid.CTImageStorage, "CT", series
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
    dataset.set_pixel_data((values[:, :, index].T - intercept).astype(np.int16), "MONOCHROME2", 16)
    dataset.RescaleSlope, dataset.RescaleIntercept = 1, intercept
    dataset.ImagePositionPatient = (affine @ (0, 0, index, 1))[:3].round(4).tolist()
    dataset.ImageOrientationPatient = (affine[:3, :2] / spacing).T.ravel().round(7).tolist()
    dataset.PixelSpacing = spacing[::-1].round(6).tolist()
    for name, value in tags.items():
        setattr(dataset, name, value)
    return dataset


def encoded(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def save_series(folder, values, affine, indices=None, prefix="IM", **tags):
    """Names and instance numbers are shuffled, so that only the positions give the order."""
    folder.mkdir(parents=True, exist_ok=True)
    indices = range(values.shape[2]) if indices is None else indices
    for number, index in enumerate(np.random.default_rng(0).permutation(indices)):
        dataset = slice_dataset(values, affine, index, InstanceNumber=number, **tags)
        (folder / f"{prefix}{number}").write_bytes(encoded(dataset))
    return folder


def save_enhanced(path, values, affine):
    def item(**tags):
        dataset = Dataset()
        dataset.update(tags)
        return [dataset]

    order = np.random.default_rng(0).permutation(values.shape[2])
    slices = [slice_dataset(values, affine, index) for index in order]
    (dataset,) = item(SOPClassUID=uid.EnhancedCTImageStorage, Modality="CT", SeriesInstanceUID="1.2.4")
    dataset.set_pixel_data(np.stack([each.pixel_array for each in slices]), "MONOCHROME2", 16)
    dataset.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=slices[0].PixelSpacing),
        PlaneOrientationSequence=item(ImageOrientationPatient=slices[0].ImageOrientationPatient),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024, RescaleType="HU"),
    )
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=each.ImagePositionPatient))[0] for each in slices
    ]
    path.write_bytes(encoded(dataset))
    return path
