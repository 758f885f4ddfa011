"""What an everyday result costs a model through the gateway, against what it costs directly."""

MARKER_CHARACTERS = 300


def fault(case, client, direct, through):
    """Text that the client delivers or saves must arrive exactly so. Text that it cuts must cost no more."""
    (has_arrived, _, before), (*_, after) = direct, through
    if not (case.is_plain and has_arrived and before and after):
        return None
    if before["digest"] == after["digest"]:
        return None
    if not client.wrap and before["characters"] > 100_000:
        return None  # a framework cuts nothing itself, so it has the limit of `generic`
    if not before["is_cut"]:
        return "the model does not get exactly what it gets directly"
    return (
        None
        if after["files"] == 0 and after["characters"] <= most_characters(client, before)
        else "it costs more"
    )


def most_characters(client, before):
    """In place of a file that its model cannot page, a client may get as much as it takes whole."""
    return 50_000 if client.search else before["characters"] + MARKER_CHARACTERS


def cell(direct, through):
    """Thousands of characters, and pictures."""
    if not (direct and through):
        return "not run"
    if direct["digest"] == through["digest"]:
        return f"same, {_amount(direct)}"
    return f"{_amount(direct)} → {_amount(through)}"


def _amount(answer):
    pictures = f" + {answer['files']} pictures" if answer["files"] else ""
    return f"{answer['characters'] / 1000:.1f}{pictures}"
