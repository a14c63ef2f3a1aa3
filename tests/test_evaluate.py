import json

import numpy as np
import pytest
from sklearn import metrics

import villus
from villus.evaluation.metrics import measure
from villus.labels import Labels
from villus.studies import LandmarkEdit


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, 3000, p=(0.7, 0.25, 0.05))
    chance = rng.dirichlet(np.ones(3), 3000) + 0.3 * np.eye(3)[truth]
    chance = (chance / 1.3).round(2 if seed % 2 else 9)
    found = measure(
        Labels(tuple("abc"), False, np.eye(3, dtype=np.int8)[truth]), chance, rng.integers(0, 12, 3000)
    )
    called, marks = chance.argmax(axis=1), np.eye(3)[truth]
    for ours, theirs in (
        (found.mean_recall, metrics.balanced_accuracy_score(truth, called)),
        (found.macro_f1, metrics.f1_score(truth, called, average="macro")),
        (found.mcc, metrics.matthews_corrcoef(truth, called)),
        (found.macro_auc, metrics.roc_auc_score(marks, chance)),
        (found.mean_average_precision, metrics.average_precision_score(marks, chance)),
    ):
        assert ours.value == pytest.approx(theirs, abs=1e-4)
        assert ours.low < theirs < ours.high
    assert found.confusion == metrics.confusion_matrix(truth, called).tolist()


def test_intervals_resample_patients_not_frames():
    truth, patient = np.arange(4000) % 2, np.arange(4000) // 1000
    chance = np.eye(2)[truth ^ (patient == 0)]
    recall = measure(Labels(("a", "b"), False, np.eye(2, dtype=np.int8)[truth]), chance, patient).mean_recall
    assert (recall.value, recall.high) == (0.75, 1)
    assert recall.low <= 0.5


def test_evaluate_writes_figures_and_says_when_it_was_trained_on_them(
    cli, standard_exam, tiny_model, tmp_path
):
    lines = ["path,group,device,organ,findings"]
    for image in range(82, 300, 4):
        organ = "small_bowel" if image < 230 or image == 298 else "colon"
        lines.append(
            f"{standard_exam}/{image}.png,p{image % 3},<d{image % 8}>,{organ},{'blood' if image == 122 else 'none'}"
        )
    (tmp_path / "t.csv").write_text("\n".join(lines))
    run = cli("evaluate", tiny_model.folder, tmp_path / "t.csv", "--out", tmp_path / "e")
    found = json.loads((tmp_path / "e" / "evaluation.json").read_bytes())
    assert (run.code, run.err, found["patients_trained_on"]) == (0, "", [])
    assert found["tasks"]["organ"]["mean_recall"]["value"] == pytest.approx((37 / 38 + 1) / 2, abs=1e-4)
    assert found["false_episodes_per_1000"]["value"] == pytest.approx(1000 / 54, abs=1e-3)
    assert set(found["by_device"]) == {"<d2>", "<d6>"}
    page = (tmp_path / "e" / "evaluation.html").read_text("utf-8")
    assert all(
        text in page
        for text in ("t-SNE", "Worst mistakes. Small bowel", "Where the model looked", "&lt;d2&gt;")
    )

    villus.teach(tmp_path / "t.csv", out=tmp_path / "taught", model=tiny_model)
    assert (
        "trained on 3 of these 3"
        in cli("evaluate", tmp_path / "taught", tmp_path / "t.csv", "--out", tmp_path / "e").err
    )


def test_studies_are_judged_by_their_landmarks_before_review(standard_exam, tiny_model, tmp_path):
    study = villus.analyze(standard_exam, out=tmp_path / "out", model=tiny_model, fps=2).studies[0].open()
    study.edit(LandmarkEdit(name="first_colon", frame=242))
    (tmp_path / "truth.csv").write_text(
        "exam,first_stomach,first_small_bowel,first_colon\nstandard,20,80,242\n"
    )
    found = villus.evaluate(tmp_path / "out", tmp_path / "truth.csv", out=tmp_path / "e")
    assert [abs(one.error) for one in found.details] == [0, 0, 12]
    assert found.transits["small_bowel"].bias_minutes == pytest.approx(-0.1)
