"""A second implementation of docs/protocol/, which imports nothing from Horoball. The proof is beside it.

It is slow and literal. If it agrees with the test vectors, the pages are enough to write a client from.
"""

import hashlib
import math
import struct

import numpy as np

BANDS = [0, 1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 113, 160, 226, 320, 452, 640, 905, 1280]


def terms_digest(terms):
    parts = [b"horoball v2 terms"]
    for name, value in terms.items():
        if isinstance(value, int):
            parts.append(struct.pack(">q", value))
        else:
            content = value.encode() if name in ("deployment", "task") else bytes.fromhex(value)
            parts.append(struct.pack(">I", len(content)) + content)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def rounded(vector, uniforms, bound):
    unit = math.sqrt(bound**2 - len(vector) / 4 - 6 * (bound + math.sqrt(len(vector)) / 2))
    scaled = [value * unit / max(math.hypot(*vector), 1) for value in vector]
    return [math.floor(value) + (draw < value % 1) for value, draw in zip(scaled, uniforms, strict=True)]


def lift(x):
    return np.array([1 + x @ x, *(2 * x)]) / (1 - x @ x)


def norm(total):
    return total / math.sqrt(total[0] ** 2 - total[1:] @ total[1:])


def ball(lifted):
    return lifted[1:] / (1 + lifted[0])


def mobius(a, b):
    return ((1 + 2 * a @ b + b @ b) * a + (1 - a @ a) * b) / (1 + 2 * a @ b + (a @ a) * (b @ b))


class SecondClient:
    """A phone's model and learning tasks, for a schema with nothing sensitive and a person given as row numbers."""

    def __init__(self, schema, model, person):
        self.parents = schema["parents"]
        self.sizes = [len(values) for values in schema["attributes"].values()]
        self.categories = range(len(self.parents))
        self.rows = range(len(model["points"]))
        self.x, self.weights, self.p = (np.array(model[name]) for name in ("points", "weights", "popularity"))
        self.likes = person["likes"]
        self.dislikes = person["dislikes"]
        self.values = person["values"]
        self.typical = max(self.p[self.categories].sum(), 1)
        middle = ball(norm(sum(lift(self.x[i]) for i in self.categories)))
        self.pulls = {i: lift(self.x[i]) for i in self.likes + self.values}
        self.pulls |= {i: lift(-mobius(-middle, self.x[i])) / 2 for i in self.dislikes}

    def under(self, top):
        return {top}.union(*(self.under(i) for i in self.categories if self.parents[i] == top))

    def total(self, without=()):
        origin = 5 * lift(np.zeros(self.x.shape[1]))
        return origin + sum(pull for i, pull in self.pulls.items() if i not in without)

    def point(self):
        return ball(norm(self.total()))

    def evidence(self, i):
        if i not in self.categories:
            return [1, 0, 0, 0]
        found = [1, math.log((len(set(self.likes) - {i}) + 1) / (self.typical + 1))]
        leaves = np.array([i not in self.parents for i in self.categories], float)
        top = i
        for c in (0.6, 1.8):
            top = self.parents[top] if top >= 0 else top
            surpluses = []
            for stated, amounts in ((self.likes, self.p[self.categories]), (self.dislikes, leaves)):
                rest = set(stated) - {i}
                branch = self.under(top) - {i} if top >= 0 else set()
                expected = len(rest) * sum(amounts[j] for j in branch) / amounts.sum()
                surpluses.append(math.log((len(rest & branch) + c) / (expected + c)))
            found.append(surpluses[0] - 0.6 * surpluses[1])
        return found

    def row(self, i):
        """Return one row's log odds and its features, before they are divided by their spreads."""
        u = norm(self.total([i] if i in self.categories else self.values))[1:]
        z = 20 * u @ lift(self.x[i])[1:]
        e = self.evidence(i)
        log_odds = math.log(self.p[i] / (1 - self.p[i])) + (self.weights[i] + [0, 1.1, 0.45, 0.45]) @ e
        return log_odds + math.asinh(z), np.array([*e, *(u / math.sqrt(1 + z * z))])

    def scores(self):
        disliked = set().union(*map(self.under, self.dislikes))
        odds = [math.exp(self.row(i)[0]) * (0.001 if i in disliked else 1) for i in self.categories]
        totals = [sum(odds[j] for j in self.under(i)) for i in self.categories]
        return [o / (1 + o) for o in totals]

    def attribute_rows(self):
        ends = np.cumsum([len(self.parents), *self.sizes])
        return [range(start, start + size) for start, size in zip(ends, self.sizes, strict=False)]

    def census(self):
        like = 0.94 / math.sqrt(len(self.likes))
        value = 0.25 / math.sqrt(len(self.sizes))
        return [like * (i in self.likes) + value * (i in self.values) for i in self.rows] + [0.22]

    def training(self, emphasis=None):
        trained = [i for i in self.rows if emphasis is None or emphasis[i]]
        d = self.x.shape[1]
        h = 1.4 * self.typical
        p = self.p
        squares = sum(p[i] * lift(self.x[i])[1:] ** 2 for i in self.rows) / p.sum()
        spreads = np.array([1, 0.8, 0.7, 0.5, *(1.2 * math.sqrt(h) / (h + 5) * (1e-6 + np.sqrt(squares)))])
        v = emphasis or (p + 0.002) ** -0.1
        scales = np.array([0.35, 0.28, 0.28, 0.22, *[d**-0.5] * d])
        unknown = [i for rows in self.attribute_rows() if not set(rows) & set(self.values) for i in rows]
        gradient = []
        moments = np.zeros((4 + d, 4 + d))
        size = math.sqrt(sum(p[i] * (1 - p[i]) * v[i] ** 2 for i in trained))
        for i in trained:
            log_odds, features = self.row(i)
            residual = (i in self.likes + self.values) - 1 / (1 + math.exp(-log_odds))
            if i in self.dislikes:
                residual *= 2
            elif i in unknown:
                residual = 0
            features /= spreads
            gradient.append(residual * features * scales * 1.5 * v[i] / size)
            moments += (i in self.likes) * residual * np.outer(features, features)
        return [
            *np.array(gradient).T.ravel(),
            *(moments[np.triu_indices(4 + d)] * 0.3 / (self.typical * (4 + d))),
        ]

    def critic(self, inputs):
        standing = set(self.likes).difference(*map(self.under, self.dislikes))
        broad = [i in standing and i in self.parents for i in self.categories]
        bands = [start for start in BANDS if start <= len(self.parents)]
        band = max(start for start in bands if start <= len(standing))
        facts = [bool(standing & self.under(i)) for i in self.categories] + broad
        facts += [i in self.dislikes for i in self.categories] + [True] + [start == band for start in bands]
        facts += [any(broad), bool(self.dislikes)]
        for rows in self.attribute_rows():
            facts += [not set(rows) & set(self.values), *(i in self.values for i in rows)]
        facts = np.array(facts, float)
        weights = np.array(inputs["weights"])
        weighted = facts * weights
        interests = slice(3 * len(self.parents))
        weighted[interests] /= max(np.linalg.norm(weighted[interests]) / inputs["norms"][0], 1)
        y = facts[inputs["crossed"]] - inputs["centres"]
        outer = np.outer(y * inputs["scales"], y @ np.array(inputs["probes"])).ravel()
        z = (facts[inputs["paired"]] - inputs["pair_centres"][bands.index(band)]) * inputs["pair_scales"]
        products = np.array([z[a] * z[b] for a, b in inputs["pairs"]])
        axes = [self.attribute_rows()[attribute] for attribute in inputs["combined"]]
        table = np.zeros([1 + len(rows) for rows in axes])
        table[tuple(next((1 + rows.index(i) for i in self.values if i in rows), 0) for rows in axes)] = (
            inputs["norms"][3]
        )
        return [
            *weighted[weights != 0],
            *(outer / max(np.linalg.norm(outer) / inputs["norms"][1], 1)),
            *(products / max(np.linalg.norm(products) / inputs["norms"][2], 1)),
            *(table.ravel() if axes else ()),
        ]
