"""Seeded damage to model files, for the loaders in Python and in C++."""

import io
import json
import re
import zipfile

import numpy as np

from dbl._files.archive import with_unpacked

ODD_VALUES = [None, True, -1, 0, 1, 7, 2**31, 2**40, 2**63, 10**30, 0.5, 1e308, "inf", "x", [], {}]


def parts_of(path):
    """Return the header, and all the arrays as they were before any packing."""
    header, members = members_of(path)
    arrays = with_unpacked(header, members)
    header.pop("packed", None)
    return header, arrays


def members_of(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def packed(header, arrays):
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def with_huge_claim(path):
    """The first array's header claims 8 terabytes."""
    file, claim = io.BytesIO(), io.BytesIO()
    form = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(claim, form)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(
                name,
                claim.getvalue() if re.search("points|positions|packed", name) else old.read(name),
            )
    return file.getvalue()


def flipped(content, random):
    changed = bytearray(content)
    changed[random.integers(len(content))] ^= 1 << random.integers(8)
    return bytes(changed)


def mutated(path, random):
    """Change one value of the header or one array, and keep the checksums right."""
    header, arrays = members_of(path)
    if header.get("packed") and random.random() < 0.3:
        return _with_odd_packing(header, arrays, random)
    header, arrays = parts_of(path)
    if random.random() < 0.4:
        places = list(_places(header["model"]))
        holder, key = places[random.integers(len(places))]
        choices = [*ODD_VALUES, random.choice(list(arrays) or ["x"])]
        holder[key] = choices[random.integers(len(choices))]
    elif arrays:
        name = random.choice(list(arrays))
        arrays[name] = _odd_array(arrays[name], random)
    return packed(header, arrays)


def _with_odd_packing(header, members, random):
    if random.random() < 0.3 and len(members["packed"]):
        members["packed"] = _odd_array(members["packed"], random)
    else:
        entry = header["packed"][random.integers(len(header["packed"]))]
        places = [(entry, place) for place in range(len(entry))] + [(entry[2], 0), (entry[2], -1)]
        holder, key = places[random.integers(len(places))]
        choices = [
            *ODD_VALUES,
            2,
            8,
            63,
            1000,
            2**24,
            "<f4",
            "<f8",
            "<i8",
            "|u1",
            "<U3",
            "<f16",
            "|O",
        ]
        holder[key] = choices[random.integers(len(choices))]
    return packed(header, members)


def _places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _odd_array(array, random):
    if array.size and array.dtype.kind in "iuf" and random.random() < 0.6:
        numbers = [-1, 0, 1, 13, 200, 2**31, 2**62]
        numbers += [np.nan, np.inf, 1e308, -1e308, 5e-324] * (array.dtype.kind == "f")
        with np.errstate(all="ignore"):
            value = np.array(numbers[random.integers(len(numbers))]).astype(array.dtype)
        array.flat[random.integers(array.size) if random.random() < 0.7 else slice(None)] = value
        return array
    shapes = [
        array[:-1],
        array[:0],
        array[..., :-1],
        array[None],
        array[::-1],
        np.r_[array, array],
        array.view(np.uint8),
    ]
    return np.ascontiguousarray(shapes[random.integers(len(shapes))])
