"""RESP for the clients of the benchmarks."""


def bulk(word: str | bytes) -> bytes:
    data = word.encode() if isinstance(word, str) else word
    return b"$%d\r\n%b\r\n" % (len(data), data)


def request(*words: str | bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(map(bulk, words))


def bulks(words: str) -> str:
    """As text, for a template. Spaces separate the words."""
    return "".join(f"${len(word)}\r\n{word}\r\n" for word in words.split())


def encode(command: str) -> str:
    """`request` as text, for words that spaces separate. Quicker, which counts where sending is timed."""
    words = command.split()
    return f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
