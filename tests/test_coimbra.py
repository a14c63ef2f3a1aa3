import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import villus
from villus.errors import VillusError
from villus.imaging import load_view
from villus.models import Head, embed_stills, load_model
from villus.papers.coimbra import reproduce_coimbra
from villus.papers.coimbra.fitting import learn_area
from villus.papers.coimbra.method import Classifier, feature_vectors
from villus.papers.coimbra.mpeg7 import homogeneous_texture, scalable_color
from villus.sections import evidence_from, sections_for
from villus.vocabulary import ORGANS

COLOURS = np.array([(210, 190, 200), (200, 70, 70), (210, 140, 50), (100, 130, 40)])
CENTRES = np.array([(0, 9), (3, 5), (-2, 0), (-8, -7)])


def stripes(angle, period, side=128):
    y, x = np.mgrid[:side, :side]
    wave = 128 + 60 * np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period)
    return np.repeat(wave.astype(np.uint8)[None, :, :, None], 3, axis=3)


def test_colour_ignores_layout_and_corners_but_not_hue():
    view = np.full((1, 128, 128, 3), COLOURS[1], np.uint8)
    view[:, :64] = COLOURS[3]
    turned = np.rot90(view, axes=(1, 2)).copy()
    turned[:, :12, :12] = 255
    assert scalable_color(turned) == pytest.approx(scalable_color(view))
    assert np.linalg.norm(scalable_color(view)) == pytest.approx(11 * 2**0.5)  # Two bins at 11 of 15.
    assert np.linalg.norm(scalable_color(view[..., ::-1].copy()) - scalable_color(view)) > 10


@pytest.mark.parametrize(("scale", "direction"), [(0, 0), (1, 3), (2, 1), (3, 4)])
def test_stripes_light_up_their_own_gabor_channel(scale, direction):
    texture = homogeneous_texture(stripes(direction * np.pi / 6, 2 ** (scale + 1) / 0.75))[0]
    assert texture[:2] == pytest.approx([127.5, 60 / 2**0.5], abs=1.5)
    assert texture[2:32].argmax() == 6 * scale + direction


def test_velocity_is_the_step_to_the_next_image_and_gaps_stay_gaps():
    track = np.array([(0, 0), (0.3, 0.4), (np.nan, np.nan), (0.5, 0.5)])
    vectors = feature_vectors(np.zeros((4, 4)), track)
    assert vectors[:, 6] == pytest.approx([0.5, np.nan, np.nan, np.nan], nan_ok=True)
    assert vectors[:, 7] == pytest.approx([0.125, 0.375, 0.625, 0.875])


def test_mahalanobis_distance_allows_for_a_zones_spread_and_l2_does_not():
    rng = np.random.default_rng(0)
    organ = np.repeat([1, 2], 500)
    vectors = np.full((1000, 8), np.nan)
    vectors[:, 2:6] = 0
    vectors[:, 3] = np.where(organ == 1, rng.normal(0, 0.1, 1000), rng.normal(4, 3, 1000))
    point = vectors[:1].copy()
    point[0, 3] = 1.5
    chosen = [
        Classifier.fit(rule, vectors, organ).nearness(point).argmax()
        for rule in ("l1", "l2", "multivariate_color", "full_multivariate")
    ]
    assert chosen == [1, 1, 2, 2]


def test_an_area_holds_the_correct_estimates_and_not_a_stray_one():
    rng = np.random.default_rng(0)
    positions = np.r_[rng.normal(0.4, 0.05, (20, 2)), [(-0.9, -0.9)], rng.uniform(-0.8, 0, (10, 2))]
    area = learn_area(positions, np.arange(31) < 21)
    assert (area.correct, area.estimates) == (20, 20)
    assert not area.holds(np.array([np.nan, 0.4]))
    assert learn_area(positions[:2], np.ones(2, bool)) is None


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Six drawn exams in shuffled rows, with simulated tracks that have gaps."""
    folder, rng = tmp_path_factory.mktemp("exams"), np.random.default_rng(0)
    labels, positions = [], ["group,frame,x,y"]
    for exam in range(6):
        for frame, organ in enumerate(np.repeat(range(4), [3, 5 + exam, 16 - exam, 8])):
            pixels = np.clip(COLOURS[organ] + rng.normal(0, 8, 3) + rng.normal(0, 12, (48, 48, 3)), 0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{exam}-{frame}.png")
            labels.append(f"{exam}-{frame}.png,P{exam},{ORGANS[organ]}")
            x, y = CENTRES[organ] + rng.normal(0, 0.1, 2)
            positions.append(f"P{exam},{frame},{x},{y}" if frame != 20 else f"P{exam},{frame},,")
    (folder / "labels.csv").write_text("\n".join(["path,group,organ", *rng.permutation(labels)]))
    (folder / "positions.csv").write_text("\n".join(positions))
    return folder


@pytest.fixture(scope="module")
def reproduced(drawn):
    return reproduce_coimbra(
        drawn / "labels.csv",
        drawn / "out",
        positions=drawn / "positions.csv",
        classifier="full_multivariate",
        correct_within=1,
    )


def test_every_table_and_the_figure_are_written(drawn, reproduced):
    names = {"table1.csv", "table2.csv", "table3.csv", "figure1.png", "report.html", "results.json", "model"}
    assert {path.name for path in (drawn / "out").iterdir()} == names
    assert len(reproduced.table2) == 7
    assert all(row.accuracy > 0.9 and row.se <= 1 for row in reproduced.table2[:5])
    assert [len(step.without) for step in reproduced.table3] == [8, 7, 6, 5, 4, 3, 2]
    assert all(
        step.without[step.removed].se == min(one.se for one in step.without.values())
        for step in reproduced.table3
    )
    assert all(row.correct == 6 and row.correct_recall > 0.8 for row in reproduced.table1)


def test_the_saved_model_is_clear_only_inside_its_areas(drawn, reproduced):
    model = load_model(drawn / "out" / "model")
    assert {path.suffix for path in model.folder.iterdir()} == {".json", ".safetensors"}
    features = embed_stills(model, [drawn / f"0-{frame}.png" for frame in range(32)])
    track = (CENTRES[np.repeat(range(4), [3, 5, 16, 8])] - (-2.5, 1)) / 8.2

    def marks(model, track):
        return [
            (mark.image, mark.clear)
            for mark in sections_for(model, evidence_from(model, features, track=track)).landmarks.values()
            if mark
        ]

    assert marks(model, track) == [(3, False), (8, True), (24, True)]
    assert marks(model, None) == [(3, False), (8, False), (24, False)]
    cards = evidence_from(model, features, unfamiliar=np.isin(range(32), (8, 9)))
    assert sections_for(model, cards).landmarks["first_small_bowel"].image == 10
    head = model.heads["organ"]
    taught = replace(
        model, heads={"organ": Head(head.weight[[0, 1, 2, 2]], np.array([0, 0, 0, -9], np.float32))}
    )
    assert marks(taught, None) == [(3, False), (8, False)]


def test_analyze_takes_the_saved_model(drawn, reproduced, tmp_path, cli):
    (tmp_path / "exam").mkdir()
    for frame in range(32):
        Image.fromarray(load_view(drawn / f"2-{frame}.png", 96)).save(tmp_path / "exam" / f"{frame}.png")
    assert (
        cli("analyze", tmp_path / "exam", "--model", drawn / "out" / "model", "--out", tmp_path / "out").code
        == 0
    )
    landmarks = json.loads((tmp_path / "out" / "exam" / "summary.json").read_text())["landmarks"]
    assert [mark["frame"] for mark in landmarks.values()] == [3, 10, 24]


def test_without_positions_no_track_is_made_up(drawn, tmp_path, cli):
    run = cli("reproduce", "coimbra", drawn / "labels.csv", "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert "Multivariate Color" in run.out
    assert "have no positions" in run.err
    assert list(results["table3"][0]["without"]) == ["Z1", "Z2", "Z3", "Z4", "t"]
    assert results["table1"][0]["correct_accuracy"] is None
    assert "never overwritten" in cli("reproduce", "coimbra", drawn / "labels.csv", "--out", tmp_path).err


def test_one_exam_is_too_few(drawn, tmp_path):
    lines = (drawn / "labels.csv").read_text().splitlines()
    (drawn / "one.csv").write_text("\n".join([lines[0], *(line for line in lines if ",P0," in line)]))
    with pytest.raises(VillusError, match="at least two exams"):
        reproduce_coimbra(drawn / "one.csv", tmp_path)


def test_a_model_of_format_1_still_divides_an_exam(drawn, tmp_path):
    (tmp_path / "exam").mkdir()
    for frame in range(32):
        Image.fromarray(load_view(drawn / f"2-{frame}.png", 96)).save(tmp_path / "exam" / f"{frame}.png")
    stored = Path(__file__).parent / "formats" / "1" / "coimbra"
    study = villus.analyze(tmp_path / "exam", out=tmp_path / "out", model=stored).studies[0].open()
    assert [mark.image for mark in study.sections.landmarks.values()] == [3, 10, 24]
    assert "Coimbra" in study.sections.method
