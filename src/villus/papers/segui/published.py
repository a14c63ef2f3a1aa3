"""The figures that Seguí et al. (2016) report, in per cent, on their private data split by frame."""

from villus.vocabulary import MOTILITY

CLASSES = MOTILITY

TABLE_5 = {  # The recall of each class, then the mean as printed.
    "GIST": (89.9, 88.2, 95.9, 65.1, 70.1, 58.4, 78.0),
    "SIFT": (49.15, 67.0, 39.75, 41.1, 77.3, 21.25, 50.3),
    "COLOR": (92.2, 36.9, 65.4, 50.2, 80.9, 61.0, 64.4),
    "SIFT+COLOR": (95.2, 75.7, 82.5, 58.6, 77.7, 39.1, 71.5),
    "GIST+SIFT+COLOR": (90.7, 82.2, 91.2, 80.2, 77.4, 74.7, 82.8),
    "CNN features": (94.31, 90.86, 95.65, 84.88, 91.16, 84.73, 90.2),
    "segui-rgb": (99.0, 95.9, 97.1, 92.2, 97.7, 92.9, 96.01),
}

TABLE_6 = (  # A row for each true class.
    (99.0, 0.0, 0.0, 0.0, 0.0, 0.8),
    (0.7, 95.9, 0.2, 0.5, 1.2, 1.6),
    (0.1, 0.0, 97.1, 2.6, 0.0, 0.1),
    (0.3, 0.1, 5.9, 92.2, 1.0, 0.3),
    (0.0, 0.3, 0.0, 0.5, 97.7, 1.2),
    (2.1, 1.3, 0.1, 0.4, 3.0, 92.9),
)

SIZES = (1_000, 10_000, 100_000)
TEST_FRAMES = 20_000

TABLE_7 = {  # The mean recall at each of `SIZES`.
    "segui-rgb": (83.78, 92.93, 96.01),
    "segui-early": (85.97, 93.19, 96.12),
    "segui-late": (86.35, 92.90, 96.19),
    "segui-vgg": (86.62, 92.80, 96.22),
}
