"""How much text, and how many pictures and bytes, the conversions of one result may take."""

from mcp_media_gateway.media.convert import Plan, paging
from mcp_media_gateway.media.convert.job import MOST_PICTURES, NOTE_BYTES, Budget, whole_budget
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.media.slot import Slot
from mcp_media_gateway.protocol import rawjson

_LEAST_TEXT = 400
_MANY_PICTURES, _LEAST_SHARE = 4, 100_000


def text_room(review: Review) -> int:
    """What the server's own text leaves for the gateway's, which must not push it over a client's limit."""
    policy = review.call.policy
    room, limit = paging.room(policy), policy.limits.text_bytes or policy.limits.whole_text_bytes
    texts = (slot.text for slot in review.slots if slot.text is not None and not slot.is_added)
    own = max(sum(len(rawjson.spelling(text)) for text in texts), _shown_data(review))
    if not limit or (own > limit and not policy.limits.text_bytes):  # the client saves it all to a file
        return room
    return room // 4 if own > limit else max(min(room, limit - own), 1)


def _shown_data(review: Review) -> int:
    data = review.result.holder.get("structuredContent") if review.result else None
    is_shown = data is not None and review.call.policy.content.structured != "hides_nothing"
    return rawjson.size(data) if is_shown else 0


def pictures_would_cut_data(review: Review) -> bool:
    """Such a client saves long data to a file, but only while the result holds no picture."""
    policy = review.call.policy
    has_own = any(slot.media and slot.media.kind == "image" and not slot.is_added for slot in review.slots)
    return not has_own and 0 < policy.limits.mixed_text_bytes < _shown_data(review)


def _of_many_pictures(plans: dict[Slot, Plan], review: Review) -> dict[Slot, Budget]:
    """Each given all the room, they would be converted a second time to fit. A larger original gets more."""
    limit = review.limit
    sizes = {slot: len(slot.media.payload) for slot in plans if slot.media and plans[slot].is_sure_to_replace}
    if len(sizes) < _MANY_PICTURES or limit // len(sizes) < _LEAST_SHARE:  # then some may have to be links
        return {}
    total = sum(sizes.values()) or 1
    shares = {slot: max(limit // len(sizes), limit * size // total) for slot, size in sizes.items()}
    return {slot: Budget(whole_budget(share), 0, 0) for slot, share in shares.items()}


def shared(plans: dict[Slot, Plan], review: Review) -> dict[Slot, Budget]:
    """Files that are shown by text and pictures of their own share the room for those."""
    adding = [slot for slot, plan in plans.items() if any(not each.replaces for each in plan.converters)]
    brought = [slot for slot in review.slots if slot.is_added and slot.media and slot.media.kind == "image"]
    spare = 0 if pictures_would_cut_data(review) else max(MOST_PICTURES - len(brought), 0)
    budgets = dict.fromkeys(plans, Budget(whole_budget(review.limit), 0, 0))
    budgets |= _of_many_pictures(plans, review)
    for slot in plans.keys() & brought:  # for its tiles
        budgets[slot] = budgets[slot]._replace(pictures=1 + spare // (len(brought) + len(adding)))
    if adding:
        others = sum(slot.is_added and slot.text is not None and not slot.is_gone for slot in review.slots)
        text = text_room(review) // (len(adding) + others) - NOTE_BYTES
        size = whole_budget(review.limit // len(adding))
        for number, slot in enumerate(adding):
            pictures = len(range(number, spare, len(adding) + len(brought)))
            # Where there is no room, the first few still show how they begin.
            share = max(text, _LEAST_TEXT if number < 3 else 0)
            budgets[slot] = Budget(size and max(size - 2 * share, size // 2), share, pictures)
    return budgets
