"""The Earth as a plane, by the stereographic projection about the data's centre, in kilometres.

It keeps angles, so the Laplacian on the sphere is the plane's with every area corrected: nothing is approximated.
"""

from dataclasses import dataclass

import numpy as np

from gmrfmpi.arrays import Floats, Floats2

RADIUS = 6371.0088  # km


def _directions(degrees: Floats2) -> Floats2:
    longitude, latitude = np.radians(degrees).T
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


@dataclass(frozen=True)
class Projection:
    longitude: float
    latitude: float

    @classmethod
    def about(cls, degrees: Floats2) -> "Projection":
        """Data all round the globe are cut open opposite a widest gap among them."""
        directions = _directions(degrees)
        trials = np.vstack([directions.sum(axis=0), _directions(np.mgrid[0:360:7.3, -87:90:7.3].reshape(2, -1).T)])
        if (directions @ trials[0]).min() <= 0:
            trials = trials[1:][np.argsort([-(directions @ trial).min() for trial in trials[1:]])]
        x, y, z = trials[0]
        return cls(float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y)))))

    def flattened(self, degrees: Floats2) -> Floats2:
        frame = [[self.longitude + 90, 0], [self.longitude, self.latitude + 90], [self.longitude, self.latitude]]
        turned = _directions(degrees) @ _directions(np.array(frame)).T
        return 2 * RADIUS * turned[:, :2] / np.maximum(1 + turned[:, 2:], 1e-12)

    @staticmethod
    def stretch(points: Floats2) -> Floats:
        """Lengths in the plane over lengths on the sphere. The last axis is the coordinate."""
        return 1 + (points**2).sum(axis=-1) / (2 * RADIUS) ** 2
