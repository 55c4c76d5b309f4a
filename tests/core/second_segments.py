"""A second implementation of docs/protocol/segments.md, which imports nothing from Horoball."""

import numpy as np


def unit(vector):
    return vector / max(np.linalg.norm(vector), 1e-12)


def vector(inputs, parents, likes, dislikes):
    points, centres = (np.array(inputs[name]) for name in ("points", "centres"))

    def is_under(category, top):
        return category == top or (parents[category] >= 0 and is_under(parents[category], top))

    def at(count, entries):
        return np.interp(count, inputs["activities"], entries)

    def taste(some):
        usual = np.array([at(len(some), column) for column in zip(*inputs["usual_points"], strict=True)])
        return 0.5 * unit(points[some].sum(axis=0) - len(some) * usual)

    standing = [like for like in likes if not any(is_under(like, dislike) for dislike in dislikes)]
    count = len(centres)
    values = np.zeros(3 * count)
    if not standing:
        return values
    own = np.argmin([((taste(standing) - centre) ** 2).sum() / (1 - centre @ centre) for centre in centres])
    marked = [category for segment, category in inputs["marks"] if segment == own]
    values[own if any(is_under(like, top) for like in standing for top in marked) else count + own] = 0.7
    tests = np.zeros(count)
    for mark, (segment, category) in enumerate(inputs["marks"]):
        if remaining := [like for like in standing if not is_under(like, category)]:
            liked = (len(remaining) < len(standing)) - at(len(remaining), inputs["usual_liked"][mark])
            leaning = unit(taste(remaining)) @ unit(centres[segment])
            tests[segment] += liked * (leaning - at(len(remaining), inputs["usual_leanings"][mark]))
    values[2 * count :] = tests * 0.7 / max(np.linalg.norm(tests), inputs["scale"])
    return values
