"""Writes vectors.txt: Verfed's seeded messages, once python-paillier has confirmed
them, and python-paillier's own ciphertexts. Needs cargo, phe and gmpy2."""

import math
import random
import subprocess
from pathlib import Path

import gmpy2
from phe import PaillierPrivateKey, PaillierPublicKey

HERE = Path(__file__).parent

# messages.rs has the same numbers.
ENCRYPTED = [[123_456, -7], [-1, -99]]
PLAIN = [[3, -5], [0, 1000]]
SUM_BITS = 20
VALUES = [-(2**63), -1, 42]

SLOT_BITS = SUM_BITS + 42


def seeded_messages() -> dict[int, dict[str, bytes]]:
    command = "cargo run -p verfed-crypto --example paillier_vectors"
    output = subprocess.check_output(command.split(), cwd=HERE, text=True)
    messages: dict[int, dict[str, bytes]] = {}
    for line in output.splitlines():
        if line.startswith("vector "):
            _, bits, name, digits = line.split()
            messages.setdefault(int(bits), {})[name] = bytes.fromhex(digits)
    return messages


def read(data: bytes, bits: int) -> list[int]:
    size = bits // 8
    starts = range(0, len(data), size)
    return [int.from_bytes(data[start : start + size], "little") for start in starts]


def write(integers: list[int], bits: int) -> bytes:
    return b"".join(integer.to_bytes(bits // 8, "little") for integer in integers)


def pack(values: list[int], slot_bits: int) -> int:
    return sum(value << (slot * slot_bits) for slot, value in enumerate(values))


def confirm_and_answer(bits: int, ours: dict[str, bytes]) -> dict[str, bytes]:
    p, q = read(ours["p"] + ours["q"], bits // 2)
    n, h = read(ours["key"], bits)
    assert n == p * q and n.bit_length() == bits and math.gcd(p - 1, q - 1) == 2
    for prime in (p, q):
        assert gmpy2.is_prime(prime) and prime % 4 == 3
        assert gmpy2.legendre(n - h, prime) == 1
    public = PaillierPublicKey(n)
    secret = PaillierPrivateKey(public, p, q)

    rows = [pack(list(row), SLOT_BITS) % n for row in zip(*ENCRYPTED, strict=True)]
    sums = [sum(x * y for x, y in zip(a, b, strict=True)) for b in PLAIN for a in ENCRYPTED]
    expected = {
        "own_rows": rows,
        "public_rows": rows,
        "values": [pack([value % 2**64 for value in VALUES], 64)],
        "reply": [pack([total + 2**SUM_BITS for total in sums], SLOT_BITS)],
    }
    for name, plaintexts in expected.items():
        assert [secret.raw_decrypt(c) for c in read(ours[name], 2 * bits)] == plaintexts

    rng = random.Random(bits)

    def encrypt(plaintexts: list[int]) -> bytes:
        ciphertexts = [public.raw_encrypt(m, rng.randrange(1, n)) for m in plaintexts]
        return write(ciphertexts, 2 * bits)

    plaintexts = [0, n - 1, rng.randrange(n)]
    return {
        "phe_plaintexts": write(plaintexts, bits),
        "phe_ciphertexts": encrypt(plaintexts),
        "phe_rows": encrypt(rows),
    }


def main() -> None:
    lines = ["# From vectors.py: key bits, name, little-endian integers in hex."]
    for bits, ours in seeded_messages().items():
        vectors = ours | confirm_and_answer(bits, ours)
        lines += [f"{bits} {name} {data.hex()}" for name, data in vectors.items()]
    (HERE / "vectors.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
