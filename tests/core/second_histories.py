"""A second implementation of docs/protocol/histories.md, which imports nothing from Horoball."""

import math

AGES = [0, 3, 7, 14, 21, 30, 45, 60, 90, 120, 180, 270, 365]


def figures(purchases):
    days = {day for _, day, _ in purchases}
    return len(days), min(days), math.log(1 + sum(amount for *_, amount in purchases) / len(days))


def histogram(starts, values, weight):
    ends = [*starts[1:], math.inf]
    return [
        weight * sum(start <= value < end for value in values)
        for start, end in zip(starts, ends, strict=True)
    ]


def vector(inputs, parents, case):
    """Return the vector of a case, whose purchases are rows of a category, its days ago and its amount."""
    measured = inputs["measured"]
    purchases = case["purchases"]

    def is_under(category, top):
        return category == top or (parents[category] >= 0 and is_under(parents[category], top))

    likes = [like for like in case["likes"] if not any(is_under(like, top) for top in case["dislikes"])]
    if not likes:
        return [0] * (64 + 4 * len(measured))
    bought = {row[0]: figures([other for other in purchases if other[0] == row[0]]) for row in purchases}
    whole = [figures(purchases)] if purchases else []
    weight = 1 / max(len(bought), inputs["usual_likes"])
    values = [0.2 * (not bought), 0.2 * bool(bought) * min(case["recorded_days"] / 400, 1)]
    values += histogram([1, 2, 3, 5, 8, 14, 25, 50, 100, 200], [days for days, _, _ in whole], 0.25)
    values += histogram(AGES, [age for _, age, _ in whole], 0.25)
    values += histogram(AGES, [age for _, age, _ in bought.values()], 0.4 * weight)
    values += histogram([1, 2, 3, 5, 10, 20], [days for days, _, _ in bought.values()], 0.3 * weight)
    values += histogram(list(range(20)), [price for _, _, price in bought.values()], 0.25 * weight)

    scores = [[0] * len(measured) for _ in range(4)]
    for place, category in enumerate(measured):
        if inside := [row for row in purchases if is_under(row[0], category)]:
            days, age, price = figures(inside)
            usual = sum(own for _, _, own in bought.values()) / len(bought)
            scores[0][place] = 4 * (1 - 1 / math.sqrt(days))
            scores[1][place] = 2 * math.exp(-age / 45) - 0.8
            scores[2][place] = 0.7 * max(-3, min(price - usual, 3))
        if liked := [like for like in likes if is_under(like, category)]:
            scores[3][place] = sum(like not in bought for like in liked) / len(liked)
    flat = [score for row in scores for score in row]
    norm = math.sqrt(max(sum(score**2 for score in flat), inputs["usual_likes"]))
    return values + [0.72 * score / norm for score in flat]
