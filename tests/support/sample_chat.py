"""A conversation of about 450 tokens on which models' distributions are compared."""

from rushlight.chat.messages import Message

SAMPLE_CHAT = (
    Message("user", "Why do we have tides? Keep it short."),
    Message(
        "assistant",
        "Tides come mostly from the Moon. Its gravity pulls harder on the side of the Earth that "
        "faces it than on the far side, which stretches the oceans into two bulges. As the Earth "
        "turns, a coast passes through both bulges, so most places see two high tides a day. The "
        "Sun has the same effect, about half as strong. When the two line up, at new and full "
        "moon, the tides are at their largest.",
    ),
    Message("user", "Write a Python function that returns the highest tide in a list of readings."),
    Message(
        "assistant",
        "```python\ndef highest_tide(readings):\n    if not readings:\n"
        '        raise ValueError("no readings")\n'
        '    return max(readings, key=lambda reading: reading["height"])\n```\n\n'
        "Each reading is a dictionary with a time and a height. The function returns the whole "
        "reading, so you can also see when the water was highest.",
    ),
    Message(
        "user", "High water is at 6:10 today. Roughly when is it tomorrow, and what should I pack?"
    ),
    Message(
        "assistant",
        "The tides run about 50 minutes later each day, so expect high water at around 7:00 "
        "tomorrow. For a walk along the shore, take:\n\n1. Boots with a good grip, because wet "
        "rocks are slippery.\n2. A warm, waterproof jacket.\n3. A printed tide table and a watch.\n"
        "4. Water and something to eat.\n\nStart walking as the water goes out, and turn back "
        "before low tide so that you are never cut off.",
    ),
    Message("user", "Thanks! Say goodbye in French and in Spanish."),
)


def pieces_of(tokens):
    """A prefill, then one token at a time, so that both paths are compared."""
    return [tokens[:40], *([token] for token in tokens[40:])]
