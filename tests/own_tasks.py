"""Tasks as a user would write them."""

import torch
from torch import nn
from torch.nn import functional


class Ranked(nn.Module):
    inputs = ("anchor", "near", "far")
    targets = ("weight",)
    select = "ordered"

    def __init__(self, *, width, margin=1.0):
        super().__init__()
        self.margin, self.project = margin, nn.Linear(width, width)

    def gaps(self, anchor, near, far):
        a, b, c = (self.project(each.vectors) for each in (anchor, near, far))
        return (a - c).square().sum(1) - (a - b).square().sum(1)

    def loss(self, anchor, near, far, weight):
        gaps = self.gaps(anchor, near, far)
        return (gaps.new_tensor(weight) * (self.margin - gaps).relu()).mean()

    def predict(self, anchor, near, far):
        return [{"gap": gap, "ordered": bool(gap > 0)} for gap in self.gaps(anchor, near, far)]

    def metrics(self, rows, weight):
        right = sum(each for row, each in zip(rows, weight, strict=True) if row["ordered"])
        return {"ordered": right / sum(weight)}


class Contrastive(nn.Module):
    """Every other example of a batch is a negative. It uses all that an input has."""

    inputs = ("query", "answer")
    select = "distance"
    lower_is_better = ("distance",)

    def __init__(self, *, width):
        super().__init__()
        self.project = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))

    def pooled(self, trees):
        sums = torch.zeros_like(trees.vectors).index_add(0, trees.batch.tree_ids, trees.states)
        return self.project(trees.vectors + sums)

    def loss(self, query, answer):
        scores = self.pooled(query) @ self.pooled(answer).T
        return functional.cross_entropy(scores, torch.arange(len(scores), device=scores.device))

    def predict(self, query, answer):
        distances = (self.pooled(query) - self.pooled(answer)).norm(dim=1)
        return [{"distance": each} for each in distances.tolist()]

    def metrics(self, rows):
        return {"distance": sum(row["distance"] for row in rows) / len(rows)}


class Grouped(nn.Module):
    """A classifier that finds its classes in the data, and trains on one of each at a time."""

    inputs = ("program",)
    targets = {"group": str}  # noqa: RUF012
    select = "right"
    stratify = "group"
    separable = True
    defaults = {"cell": "child-sum", "readout": "max"}  # noqa: RUF012

    @staticmethod
    def survey(group):
        return {"groups": list(set(group))}

    def __init__(self, *, width, groups):
        super().__init__()
        self.groups, self.head, self.seen = groups, nn.Linear(width, len(groups)), []

    def compose_batches(self, order, group):
        members = [[row for row in order if group[row] == name] for name in self.groups]
        return list(zip(*members, strict=False))

    def check_targets(self, group):
        if group not in self.groups:
            raise ValueError(f"there is no group {group}")

    def loss(self, program, group):
        self.seen.append(sorted(group))
        numbers = torch.tensor(list(map(self.groups.index, group)), device=program.vectors.device)
        return functional.cross_entropy(self.head(program.vectors), numbers)

    def predict(self, program):
        return [{"group": self.groups[n]} for n in self.head(program.vectors).argmax(1).tolist()]

    def metrics(self, rows, group):
        pairs = zip(rows, group, strict=True)
        return {"right": sum(row["group"] == name for row, name in pairs) / len(rows)}
