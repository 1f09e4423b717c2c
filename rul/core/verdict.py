"""The recommendation whether to use a model. `rul.evaluation.verdict` decides it, and the model file stores it."""

from typing import NamedTuple

# Values of `Verdict.name`, which is `verdict` in metrics.json.
USE = "use"
NO_BETTER_THAN_AGE = "no_better_than_age"
NO_BETTER_THAN_BASELINE = "no_better_than_baseline"
LIFE_DISTRIBUTION = "life_distribution"
LIFE_BOUND = "life_bound"
DO_NOT_USE = "do_not_use"
UNCHECKED = "unchecked"

_HEADING_BY_NAME = {
    USE: "Use this model",
    NO_BETTER_THAN_AGE: "No better than predicting from age alone",
    NO_BETTER_THAN_BASELINE: "No better than a naive forecast",
    LIFE_DISTRIBUTION: "Life distribution",
    LIFE_BOUND: "Conservative bounds only (Weibayes)",
    DO_NOT_USE: "Do not use this model",
    UNCHECKED: "Unchecked on this fleet",
}


class Verdict(NamedTuple):
    """A recommendation and the evidence for it.

    Attributes:
        name: One of the constants above, or "" if there is no recommendation.
        reason: The evidence, in full sentences.
    """

    name: str
    reason: str

    @property
    def heading(self) -> str:
        """The text that reports show for `name`."""
        return _HEADING_BY_NAME.get(self.name, "No verdict")

    def __str__(self) -> str:
        return f"{self.heading}. {self.reason}"


NOT_EVALUATED = Verdict(
    "", "This model has not been evaluated on held-out units. Run `rul evaluate` on a fleet's histories."
)
UNCALIBRATED = Verdict(
    DO_NOT_USE, "It is not calibrated, so its prediction intervals and probabilities of failure are overconfident."
)
PRETRAINED_ONLY = Verdict(
    UNCHECKED,
    "Each prediction is based on simulated wear and the unit's own signal. It was not tested on this fleet's failures.",
)
