"""The order of an epoch in plain Python, with lists: the full shuffle, and the one by blocks."""

WORD, HALF = 2**64, 2**32
STEP = 0x9E3779B97F4A7C15


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % WORD
    x = (x ^ x >> 27) * 0x94D049BB133111EB % WORD
    return x ^ x >> 31


def word(key, number):
    return mix((key + number * STEP) % WORD)


def subkey(key, *parts):
    for part in parts:
        key = word(mix((key + STEP) % WORD), part)
    return key


def below(key, number, bound, bits):
    drawn = word(key, number)
    while True:
        result, rest = divmod((drawn >> 64 - bits) * bound, 2**bits)
        if rest >= 2**bits % bound:
            return result
        drawn = word(drawn, 1)


def scaled_hash(half, key, size):
    hashed = (half ^ key) * 0x7FEB352D % HALF
    return (hashed ^ hashed >> 15) * 0x846CA68B % HALF * size // HALF


def permutation(key, size):
    if size <= 64:
        values = []
        for i in range(size):
            values.append(i)
            other = below(key, i, i + 1, 32)
            values[i], values[other] = values[other], values[i]
        return values
    low_size = 2 ** ((size - 1).bit_length() // 2)
    high_size = (size - 1) // low_size + 1
    keys = [word(key, i) >> 32 for i in range(12 if size < 4096 else 8)]

    def walk(value):
        while True:
            high, low = divmod(value, low_size)
            for first, second in zip(keys[::2], keys[1::2], strict=True):
                high = (high + scaled_hash(low, first, high_size)) % high_size
                low = (low + scaled_hash(high, second, low_size)) % low_size
            value = high * low_size + low
            if value < size:
                return value

    return [walk(position) for position in range(size)]


def epoch_key(seed, epoch):
    """For the train split."""
    return subkey(1, seed, 0, epoch)


def windows(size, seed, epoch, shuffle_block, shuffle_window=256):
    """The blocks of each window, each a range of samples."""
    key = epoch_key(seed, epoch)
    samples = range(size)
    blocks = [samples[first : first + shuffle_block] for first in samples[::shuffle_block]]
    full = size // shuffle_block
    shuffled = [blocks[number] for number in permutation(subkey(key, 0), full)]
    if len(blocks) > full:
        shuffled.insert(below(subkey(key, 1), 0, full + 1, 64), blocks[-1])
    result = []
    for windows_left in range(-(-len(blocks) // shuffle_window), 0, -1):
        taken = -(-len(shuffled) // windows_left)
        result.append(shuffled[:taken])
        del shuffled[:taken]
    return result


def order(size, seed, epoch, **blocks):
    """The sample at each position."""
    key = epoch_key(seed, epoch)
    if not blocks:
        return permutation(key, size)
    result = []
    for number, window in enumerate(windows(size, seed, epoch, **blocks)):
        samples = [sample for block in window for sample in block]
        result += [samples[i] for i in permutation(subkey(key, 2, number), len(samples))]
    return result
