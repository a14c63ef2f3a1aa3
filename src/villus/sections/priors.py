"""The capsule's possible courses, and their odds before any score is seen: mild, as time priors do not travel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ENTRANCE, STOMACH, SMALL_BOWEL, COLON, BOWEL_VISIT, BACK_IN_STOMACH, COLON_VISIT, BACK_IN_BOWEL = range(8)
PHASES = 8
ORGAN = np.array([0, 1, 2, 3, 2, 1, 3, 2])
"""The organ of each phase."""
FURTHEST = np.array([0, 1, 2, 3, 2, 2, 3, 3])
"""The furthest organ that the capsule has entered by each phase."""

STARTS_IN = np.array([0.8, 0.13, 0.065, 0.005])
ENDS_IN = np.array([0.003, 0.02, 0.12, 0.857])
SKIPS = 0.01
GOES_BACK = 0.006
"""Far below the true rate, so that a visit is believed only when it outlasts any usual wrong run."""
_USUAL_SHARE = ((0.004, 1.5), (0.06, 1.3))
"""Where the stomach and the small bowel begin, as a share of the exam: the median, and the spread of its
logarithm."""
_EARLY_COLON = 0.2
"""The colon may begin anywhere, but seldom before this share of the exam."""


@dataclass(frozen=True)
class Belief:
    """Where the capsule probably was, over cells that run from each of `edges` to the next."""

    edges: NDArray[np.intp]
    phases: Array
    """(cells, phases): the probability of each phase."""
    entries: Array
    """(3, cells): the probability that each landmark is the first image of each cell."""
    needed: tuple[float, float, float] = (0.95, 0.95, 0.995)
    """How probable each passage must be to get a landmark. An invented one does more harm than a doubt."""


@dataclass(frozen=True)
class Anatomy:
    """The odds of each move between phases, in an exam of a given length."""

    images: int

    @property
    def start(self) -> Array:
        return np.r_[STARTS_IN, np.zeros(4)]

    @property
    def end(self) -> Array:
        return np.r_[ENDS_IN, ENDS_IN[[2, 1, 3, 2]]]

    @property
    def entries(self) -> Array:
        """(from, to): first entries into an organ."""
        odds = np.zeros((PHASES, PHASES))
        odds[[ENTRANCE, STOMACH, SMALL_BOWEL], [STOMACH, SMALL_BOWEL, COLON]] = 1
        odds[[ENTRANCE, STOMACH, ENTRANCE], [SMALL_BOWEL, COLON, COLON]] = SKIPS, SKIPS / 3, SKIPS**2
        odds[[STOMACH, SMALL_BOWEL], [BOWEL_VISIT, COLON_VISIT]] = GOES_BACK
        return odds

    @property
    def turns(self) -> Array:
        """(from, to): the chance, for each vote, of going back over a junction or crossing it again."""
        visit, back = min(self.images / 10, 1000) + 1, min(self.images / 5, 3000) + 1
        odds = np.zeros((PHASES, PHASES))
        odds[[BOWEL_VISIT, COLON_VISIT], [BACK_IN_STOMACH, BACK_IN_BOWEL]] = 1 / visit
        odds[BACK_IN_STOMACH, [BOWEL_VISIT, SMALL_BOWEL]] = 0.5 / back
        odds[BACK_IN_BOWEL, [COLON_VISIT, COLON]] = 0.5 / back
        return odds

    def entry_density(self, images: NDArray[np.integer]) -> Array:
        """(3, len(images)): the prior probability that each landmark is at each of these images."""
        share = np.maximum(images, 1) / self.images
        density = np.ones((3, len(images)))
        for landmark, (median, spread) in enumerate(_USUAL_SHARE):
            bell = np.exp(-0.5 * (np.log(share / median) / spread) ** 2) / (
                share * spread * np.sqrt(2 * np.pi)
            )
            density[landmark] = 0.1 + 0.9 * bell
        density[2] = 0.02 + 1.15 * np.minimum(share / _EARLY_COLON, 1) ** 2
        return density / self.images
