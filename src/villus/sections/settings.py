"""Every number that the section decoder uses."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults were chosen on simulated scores: `benchmarks/sections.py --ablate` tests each part.

    A vote is what one typical image of the exam says for its best organ against the next best. Other settings
    make a model's measurement lapse, so give any change of method a new `version` too.
    """

    version: int = 1

    # What an image counts for
    floor: float = 1e-3
    """Added to each probability, so that no one image can rule an organ out."""
    resting_weight: float = 0.1
    """Of an image in a rest, which repeats the last one and its error."""
    unreadable_share: float = 0.9
    """With more unfamiliar images than this, the exam gets no sections."""

    # Sections
    section_votes: float = 1.0
    """What any section must gain in the ordered fit."""
    usual_run: float = 0.98
    """The usual wrong run is the lead that a wrong organ stays below in this share of the exam's images."""
    last_runs: float = 1.5
    first_runs: float = 0.2
    """How many usual wrong runs the last and the first section must outweigh. An invented colon does most harm."""
    return_votes: float = 1000
    return_share: float = 0.1
    """A run that gains these votes, or this share of the exam, is taken for a real crossing of a junction."""
    padding: float = 1.0
    """Times the root of the exam's length, on each side of an interval: a wrong run at a junction leaves no trace."""

    # When to warn that every landmark needs checking
    unfamiliar_share: float = 0.5
    contradicted_share: float = 0.05
    """Of the exam: the lead that images against the fitted sections may build up over those for them."""

    # A classifier that calls organs by the names of later ones
    earliest_colon: float = 0.2
    """A bias is looked for when the fit reaches the colon before this share of the exam."""
    sound_late: float = 0.25
    """Or when more than this share of the images before the colon name a later organ."""
    bias_floor: float = 1e-6
    """As `floor`. A bias hides the evidence among small probabilities."""
    blocks: int = 100
    """The exam is cut into this many, to find where its mean scores step."""
    independent_blocks: float = 50
    """What they are worth as evidence. Scores drift within an organ, so length adds little."""
    drift: float = 0.05
    """The share of the scores' spread that no step is credited with."""
    late_cost: float = 3.0
    early_cost: float = 15.0
    """Log-odds against a section that is wholly called by a later, or an earlier, organ's name."""
    backward_cost: float = 10.0
    """Log-odds against a step at which the scores do not move on to later organs."""
    colon_cost: float = 1.5
    """Log-odds against a colon, so that drift in the small bowel is not taken for one."""
    usual_stomach: float = 0.03
    """The odds against a stomach are its share of the exam over this."""
    colon_only: float = 0.05
    """An exam with no step is all colon when fewer of its images than this name another organ."""


DEFAULTS = Settings()
