"""JRegNet's allocation and payment networks (KDD 2024)."""

import torch
from torch import Tensor, nn

from auctionlab.mechanisms.jregnet_inputs import AD_FEATURES, PRESENT, payer_features, shortlist_length

_ABSENT = -60.0
"""Added to the logit of an empty place."""
_CONTEXT = 16
"""How many numbers the allocation network passes to the payment network, beside the chances."""
_GAIN = 4
"""Multiplies the logits, so that chances near 0 and 1 are reached in few steps."""


class Networks(nn.Module):
    def __init__(self, slots: int, width: int, layers: int) -> None:
        super().__init__()
        self.slots, self.places = slots, shortlist_length(slots)
        self.allocation = _perceptron(self.places * AD_FEATURES, width, layers)
        self.logits = nn.Linear(width, self.places * (2 * slots + 1))
        self.payment = _perceptron(payer_features(slots) + slots + _CONTEXT, width, layers)
        self.context = nn.Linear(width, _CONTEXT)
        self.fraction = nn.Linear(width, 1)
        # Training starts from pages that lean towards the order of the stakes.
        own_slot = torch.eye(self.places, slots)
        lean = torch.cat([own_slot, own_slot, 1 - own_slot.sum(1, keepdim=True)], 1)
        self.logits.bias.data = lean.flatten() * 2 / _GAIN

    def allocate(self, ads: Tensor) -> tuple[Tensor, Tensor]:
        """Each ad's chance of each slot (requests × places × slots), and a summary for the payments.

        A chance is the lesser of a softmax over the ads and a softmax over the slots and staying out.
        """
        hidden = self.allocation(_squashed(ads).flatten(1))
        # Softmax is fastest with the requests along the last axis.
        logits = _GAIN * torch.addmm(self.logits.bias[:, None], self.logits.weight, hidden.T)
        for_slot, for_ad = logits.view(self.places, -1, len(ads)).split([self.slots, self.slots + 1], 1)
        present = ads[..., PRESENT].T[:, None].contiguous()
        by_slot = (for_slot + _ABSENT * (1 - present)).softmax(0)
        chances = torch.minimum(by_slot, for_ad.softmax(1)[:, :-1]) * present
        return chances.permute(2, 0, 1), self.context(hidden)

    def charge(self, payers: Tensor, chances: Tensor, context: Tensor) -> Tensor:
        """The fraction of its expected bid that each payer pays. The other two are its request's."""
        own = (chances * payers[:, : self.places, None].sign()).sum(1)
        hidden = self.payment(torch.cat([_squashed(payers), own, context], 1))
        return torch.sigmoid(_GAIN / 2 * self.fraction(hidden)[:, 0])


def _squashed(amounts: Tensor) -> Tensor:
    """Nearly linear around the typical stake, and tame far above it."""
    return torch.add(torch.tensor(-1.5), torch.log1p(amounts), alpha=4)


def _perceptron(inputs: int, width: int, layers: int) -> nn.Sequential:
    sizes = [inputs, *[width] * (layers - 1)]
    return nn.Sequential(*(part for size in sizes for part in (nn.Linear(size, width), nn.SiLU())))
