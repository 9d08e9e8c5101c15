"""How cautious a plant wants its verdicts to be."""

from msgspec import Struct


class Policy(Struct, frozen=True):
    miss_rate: float = 0.10  # The share of failures that may get "clear".
    review_budget: float = 0.05  # The share of readings that the risk head may send to review.
    wear_out_ceiling: float = 0.05  # The chance of wearing out inside a life budget.
