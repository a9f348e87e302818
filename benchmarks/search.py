"""Search over 100,000 messages, with the commonest words among the queries. Target: 100 ms."""

import random
import statistics
import string
import tempfile
from itertools import accumulate
from pathlib import Path
from time import perf_counter

from rushlight.history.database import Database
from rushlight.history.store import Store

CHATS, MESSAGES_PER_CHAT, WORDS_PER_MESSAGE = 2000, 50, 60
TARGET_MS = 100


def fill(store):
    """Words follow Zipf's law, and one chat in five is Chinese. Returns both vocabularies."""
    draw = random.Random(0)
    latin = ["the", "that", "of"]
    latin += [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9))) for _ in range(30_000)
    ]
    chinese = [chr(0x4E00 + number) for number in range(3000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(latin) + 1)))
    with store.transaction():
        for number in range(CHATS):
            words, space = (chinese, "") if number % 5 == 0 else (latin, " ")
            chat, parent = store.create_chat(), None
            for _ in range(MESSAGES_PER_CHAT):
                text = draw.choices(words, cum_weights=weights[: len(words)], k=WORDS_PER_MESSAGE)
                parent = store.add_message(chat, parent, "user", space.join(text) + ".").id
    return latin, chinese


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "history.sqlite3"
        store = Store(Database(path), path.parent)
        latin, chinese = fill(store)
        store.database.close()
        store = Store(Database(path), path.parent)
        queries = ["t", "the", "that", "the that of", ".", '"the" OR', latin[200], latin[20_000]]
        queries += [chinese[0], "".join(chinese[:2]), "".join(chinese[50:52])]
        print(f"{CHATS * MESSAGES_PER_CHAT:,} messages, {path.stat().st_size / 1e6:.0f} MB")
        medians = []
        for query in queries:
            times = []
            for _ in range(5):
                began = perf_counter()
                hits = store.search(query)
                times.append(1000 * (perf_counter() - began))
            medians.append(statistics.median(times))
            print(f"{medians[-1]:6.1f} ms  {len(hits):3} chats  {query}")
        store.database.close()
    met = max(medians) <= TARGET_MS
    print(f"Slowest: {max(medians):.0f} ms (target {TARGET_MS}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
