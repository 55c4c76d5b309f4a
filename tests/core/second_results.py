"""A second implementation of arms and results in docs/protocol/, which imports nothing from Horoball."""

import hmac

KINDS = ["accepted", "first_view", "dismissed", "repeat_view"]


def arm(secret, campaign_id, percents):
    digest = hmac.digest(secret, b"horoball v2 arm" + campaign_id.to_bytes(8, signed=True), "sha256")
    lot = int.from_bytes(digest[:6]) % 100
    return next(number for number in range(len(percents)) if lot < sum(percents[: number + 1]))


def outcome(case, sensitive):
    """Categories are paths here, so one lies under another if it starts with it."""

    def is_under(category, others):
        return any(f"{category} > ".startswith(f"{other} > ") for other in others)

    def meets(action, goal):
        if goal["event"] or action["event"]:
            return goal["event"] == action["event"]
        named = action["categories"]
        is_barred = any(is_under(one, sensitive) for one in named)
        return not is_barred and any(is_under(one, goal["categories"]) for one in named)

    values = [1, case["reached"], case["accepted"]]
    for goal in case["goals"]:
        met, cap = [action for action in case["actions"] if meets(action, goal)], goal["revenue_cap_minor"]
        spent = sum(action["amount_minor"] for action in met)
        values += [bool(met), 2 * min(spent, cap) / cap - 1 if met and cap else 0]
    return values + [0] * (9 - len(values))


def vector(inputs, case):
    blocks = {
        one: [[0] * 9 for _ in range(arms)]
        for one, arms in zip(inputs["experiment_ids"], inputs["arms"], strict=True)
    }
    used = held = 0
    ran_out = False
    for place, entry in enumerate(case["entries"]):
        later = sum(one["reserve"] for one in case["entries"][place + 1 :])
        block, sent = blocks.get(entry["campaign_id"], []), False
        if entry["values"] and entry["arm"] < len(block):
            weights = inputs["outcome_weights"][inputs["experiment_ids"].index(entry["campaign_id"])]
            row = [weight * value for weight, value in zip(weights, entry["values"], strict=True)]
            if sent := used + sum(one**2 for one in row) <= min(case["left"] - held - later, 1):
                block[entry["arm"]], used = row, used + sum(one**2 for one in row)
            ran_out |= not sent
        held += 0 if sent else entry["reserve"]
    room, rows = min(case["left"] - held, 1) - used, {one: [0] * 4 for one in inputs["campaign_ids"]}
    for campaign_id, name in sorted(case["events"], key=lambda event: KINDS.index(event[1])):
        if campaign_id in rows:
            kind = KINDS.index(name)
            before = rows[campaign_id][kind]
            after = before + inputs["weights"][inputs["campaign_ids"].index(campaign_id)][kind]
            if room - (after**2 - before**2) >= (0.25 if kind else 0.08):
                rows[campaign_id][kind], room = after, room - (after**2 - before**2)
            else:
                ran_out = True
    last = inputs["ran_out_weight"] if ran_out and inputs["ran_out_weight"] ** 2 <= room else 0
    everything = [*rows.values(), *(row for block in blocks.values() for row in block), [last]]
    return [value for row in everything for value in row]
