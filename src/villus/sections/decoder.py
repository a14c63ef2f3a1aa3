"""Divide an exam into organs, and say how far to trust each landmark."""

from pkgutil import resolve_name

from villus.models import Model
from villus.models.methods import METHODS
from villus.sections.bias import find_bias
from villus.sections.cells import Cutter
from villus.sections.chain import Errors, infer, learn
from villus.sections.confidence import placing_hash, with_confidence
from villus.sections.evidence import Evidence
from villus.sections.judging import judge
from villus.sections.movement import measure_movement
from villus.sections.priors import Anatomy, Belief
from villus.sections.result import Sections, no_sections
from villus.sections.votes import Floats, Votes, cast_votes, clearness, probabilities

LEARNING_STEPS = 2
_UNREADABLE_SHARE = 0.9


def find_sections(evidence: Evidence) -> Sections:
    """Divide an exam into organs, in the order the capsule passes them.

    Any organ may be absent, and the capsule may go back over the pylorus or the valve. A passage that is
    only probable gets no landmark: it is named in `doubtful` and in a warning.
    """
    scores = probabilities(evidence)
    if not scores.any() or evidence.unfamiliar_share > _UNREADABLE_SHARE:
        return no_sections(len(evidence.scores), reason="unreadable")
    motion, change = measure_movement(evidence)
    clear = clearness(evidence)
    votes = cast_votes(scores, clear, motion)
    bias = find_bias(scores, votes)
    if bias and bias.fair is not None:
        votes = cast_votes(bias.fair, clear, motion)
    belief = bias.steps if bias and bias.fair is None else _decode(votes, change)
    return judge(belief, votes, evidence, biased=bias is not None)


def _decode(votes: Votes, change: Floats) -> Belief:
    anatomy, cutter = Anatomy(len(votes)), Cutter(votes, change)
    cells = cutter.coarse()
    usual = Errors.first_guess(cells)
    posterior = infer(cells, usual, anatomy)
    for _ in range(LEARNING_STEPS - 1):
        posterior = infer(posterior.cells, learn(posterior, usual), anatomy)
    return infer(cutter.fine(posterior), learn(posterior, usual), anatomy).belief()


def sections_for(model: Model, evidence: Evidence) -> Sections:
    """Divide an exam by the method that the model's record names, with the confidence that it has earned."""
    sections: Sections = resolve_name(METHODS[model.record.kind].sections)(model, evidence)
    basis = placing_hash(model.trunk_hash, model.tasks["organ"], model.heads["organ"], evidence.second_look)
    return with_confidence(sections.model_copy(update={"basis": basis}), model.record.landmarks)


def network_sections(_model: Model, evidence: Evidence) -> Sections:
    """A network's scores are all that our decoder needs of it."""
    return find_sections(evidence)
