"""What `benchmarks.drafts` asks. The prompts are model-written."""

_CODE = """\
def summarize(orders, rates):
    totals = {}
    skipped = []
    for order in orders:
        if order["status"] == "cancelled":
            skipped.append(order["id"])
            continue
        rate = rates.get(order["currency"])
        if rate is None:
            raise ValueError(f"No rate for {order['currency']}")
        amount = order["price"] * order["quantity"] * rate
        if order.get("discount"):
            amount -= amount * order["discount"] / 100
        totals[order["customer"]] = totals.get(order["customer"], 0) + amount
    ranked = sorted(totals.items(), key=lambda item: item[1], reverse=True)
    return ranked, skipped
"""
_TEXT = (
    "The harbour library opened in 1911, in a warehouse that had once held rope and sailcloth. For "
    "its first twenty years it had only one librarian, who also swept the floors and lit the stove "
    "every morning. Most of the readers was sailors, and they were allowed to keep a book for a "
    "whole voyage. Some volumes came back with stamps from ports on three continents. After the "
    "flood of 1953 the collection was moved to the upper floor, were it has stayed ever since. "
    "Today the building holds forty thousand books, a reading room for children and a small cafe. "
    "The town council have promised to repair the roof before next winter, but the money has not "
    "yet been found."
)

REWRITING = {
    "code": "Rename `totals` to `spent` and add type hints. Reply with the code only.\n\n"
    f"```python\n{_CODE}```",
    "text": f"Correct the mistakes in this text. Reply with the corrected text only.\n\n{_TEXT}",
}
CHAT_AND_CODE = {
    "chat": "Why do we have seasons on Earth? Explain it in a few paragraphs.",
    "code": "Write a Python function that merges two sorted lists, and show how to use it.",
}
STORY = "Write a long story about a lighthouse keeper."
