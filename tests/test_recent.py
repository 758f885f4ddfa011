from mcp_media_gateway.recent import Recent


def test_the_entries_written_last_are_kept():
    recent = Recent(3)
    for number, key in enumerate("abcad"):
        recent[key] = number
    assert list(recent.items()) == [("c", 2), ("a", 3), ("d", 4)]
    recent.update({"e": 5, "f": 6})
    assert list(recent) == ["d", "e", "f"]
