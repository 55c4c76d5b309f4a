"""A second implementation of arms and results in docs/protocol/, which imports nothing from Horoball."""

import hmac

KINDS = ["accepted", "first_view", "dismissed", "repeat_view"]


def arm(secret, campaign_id, percents):
    digest = hmac.digest(secret, b"horoball v2 arm" + campaign_id.to_bytes(8, signed=True), "sha256")
    lot = int.from_bytes(digest[:6]) % 100
    return next(number for number in range(len(percents)) if lot < sum(percents[: number + 1]))


def outcome(case, sensitive):
    """Return a person's nine values in an experiment. Categories are paths here, so a prefix is an ancestor."""

    def is_under(category, others):
        return any(f"{category} > ".startswith(f"{other} > ") for other in others)

    def meets(action, goal):
        if goal["event"] or action["event"]:
            return goal["event"] == action["event"]
        named = action["categories"]
        is_barred = any(is_under(path, sensitive) for path in named)
        return not is_barred and any(is_under(path, goal["categories"]) for path in named)

    values = [1, case["reached"], case["accepted"]]
    for goal in case["goals"]:
        met = [action for action in case["actions"] if meets(action, goal)]
        cap = goal["revenue_cap_minor"]
        spent = sum(action["amount_minor"] for action in met)
        values += [bool(met), 2 * min(spent, cap) / cap - 1 if met and cap else 0]
    return values + [0] * (9 - len(values))


def vector(inputs, case):
    blocks = {
        campaign_id: [[0] * 9 for _ in range(arms)]
        for campaign_id, arms in zip(inputs["experiment_ids"], inputs["arms"], strict=True)
    }
    used = held = 0
    ran_out = False
    for place, entry in enumerate(case["entries"]):
        later = sum(other["reserve"] for other in case["entries"][place + 1 :])
        block = blocks.get(entry["campaign_id"], [])
        sent = False
        if entry["values"] and entry["arm"] < len(block):
            weights = inputs["outcome_weights"][inputs["experiment_ids"].index(entry["campaign_id"])]
            row = [weight * value for weight, value in zip(weights, entry["values"], strict=True)]
            cost = sum(value**2 for value in row)
            sent = used + cost <= min(case["left"] - held - later, 1)
            if sent:
                block[entry["arm"]] = row
                used += cost
            ran_out |= not sent
        held += 0 if sent else entry["reserve"]
    room = min(case["left"] - held, 1) - used
    rows = {campaign_id: [0] * 4 for campaign_id in inputs["campaign_ids"]}
    for campaign_id, name in sorted(case["events"], key=lambda event: KINDS.index(event[1])):
        if campaign_id in rows:
            kind = KINDS.index(name)
            before = rows[campaign_id][kind]
            after = before + inputs["weights"][inputs["campaign_ids"].index(campaign_id)][kind]
            if room - (after**2 - before**2) >= (0.25 if kind else 0.08):
                rows[campaign_id][kind] = after
                room = room - (after**2 - before**2)
            else:
                ran_out = True
    last = inputs["ran_out_weight"] if ran_out and inputs["ran_out_weight"] ** 2 <= room else 0
    everything = [*rows.values(), *(row for block in blocks.values() for row in block), [last]]
    return [value for row in everything for value in row]
