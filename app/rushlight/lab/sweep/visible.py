"""Makes any text fit for XML and HTML, where escaping alone is not enough."""

# XML cannot hold these at all, and a browser would drop them.
_SYMBOLS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
_SYMBOLS |= dict.fromkeys([*range(0x7F, 0xA0), 0xFFFE, 0xFFFF], 0xFFFD)
# These would reorder the report's own words around a quotation.
_SYMBOLS |= dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)


def visible(text: str) -> str:
    return text.translate(_SYMBOLS)
