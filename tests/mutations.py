"""Damage for the fuzzers to do."""


def mutated_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 3, 40])):
        at, size = chance.randrange(len(data) + 1), chance.choice([0, 1, 1, 1, 4, 50])
        start = chance.randrange(len(data) + 1)
        data[at : at + size] = chance.choice([chance.randbytes(size), data[start : start + size], b"\xff" * size, b""])
    return bytes(data)
