"""Evaluates a model.npz in NumPy alone, as docs/model-format.md describes.

`python evaluate_model.py FOLDER` checks it against every stored forecast in a folder
such as testdata/models/v1.
"""

import json
import sys
from itertools import combinations_with_replacement, pairwise
from pathlib import Path

import numpy as np

Array = np.ndarray
Weights = dict[str, Array]

TABLEAUX = {
    "euler": ([[]], [1]),
    "midpoint": ([[], [1 / 2]], [0, 1]),
    "rk4": ([[], [1 / 2], [0, 1 / 2], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
    "rk38": ([[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8]),
}


def by_channel(values: Array, like: Array) -> Array:
    return np.reshape(values, (-1,) + (1,) * (like.ndim - 1))


def dense(w: Weights, name: str, x: Array) -> Array:
    return np.tensordot(w[f"{name}.w"], x, 1) + by_channel(w[f"{name}.b"], x)


def activate(w: Weights, layer: int, x: Array) -> Array:
    if f"a{layer}.beta" not in w:
        return x / (1 + np.exp(-x))
    return x / (1 + np.exp(-x * np.log1p(np.exp(w[f"a{layer}.beta"][0])))) / 1.1


def monomials(x: Array, degree: int) -> Array:
    terms = (c for d in range(1, degree + 1) for c in combinations_with_replacement(x, d))
    return np.stack([np.prod(term, axis=0) for term in terms])


def pointwise(w: Weights, degree: int, x: Array) -> Array:
    if degree > 0:
        return dense(w, "poly", monomials(x, degree))
    hidden = activate(w, 1, dense(w, "l1", activate(w, 0, dense(w, "l0", x))))
    return dense(w, "linear", x) + dense(w, "l2", hidden)


def diffusion(w: Weights, name: str, x: Array) -> Array:
    def coefficient(key: str) -> Array:
        return by_channel(w[f"{name}.{key}"], x)

    def second(v: Array, axis: int) -> Array:
        return np.roll(v, -1, axis) - 2 * v + np.roll(v, 1, axis)

    def first(v: Array, axis: int) -> Array:
        return (np.roll(v, -1, axis) - np.roll(v, 1, axis)) / 2

    x, axes = x[: len(w[f"{name}.rate"])], x.ndim - 1
    for channel, rules in enumerate(w.get(f"{name}.walls", [])):
        if channel == 0:
            x = np.pad(x, [(0, 0)] + [(1, 1)] * axes)
        for side, (a, b, c) in enumerate(rules):
            cells = np.moveaxis(x[channel], -1 - side // 2, 0)[:: 1 - 2 * (side % 2)]
            cells[0] = (1 + a) * cells[1] + b * cells[2] + c
    y = coefficient("rate") * second(x, -1) + coefficient("driftx") * first(x, -1)
    if axes == 2:
        y += coefficient("rate") * second(x, -2) + coefficient("drifty") * first(x, -2)
        y += coefficient("stretch") * (second(x, -1) - second(x, -2))
        y += coefficient("corners") * second(second(x, -1), -2) / 4
    return y[(slice(None),) + (slice(1, -1),) * axes] if f"{name}.walls" in w else y


def spectral(w: Weights, name: str, x: Array) -> Array:
    axes = tuple(range(1, x.ndim))
    spectrum = np.fft.rfftn(x, axes=axes)
    out = np.zeros_like(spectrum)
    for band in ("low", "high")[: len(axes)]:
        mix = w[f"{name}.{band}"] @ [1, 1j]
        kept = [slice(None), *(slice(n) for n in mix.shape[2:])]
        if band == "high":
            kept[1] = slice(-mix.shape[2], None)
        out[tuple(kept)] = np.einsum("i...,io...->o...", spectrum[tuple(kept)], mix)
    return np.fft.irfftn(out, s=x.shape[1:], axes=axes)


def fno(w: Weights, x: Array) -> Array:
    layers = sum(key.endswith(".low") for key in w)
    x = dense(w, "lift", x)
    for i in range(layers):
        x = spectral(w, f"f{i}", x) + dense(w, f"f{i}", x)
        x = activate(w, i, x if i < layers - 1 else dense(w, "head", x))
    return dense(w, "out", x) + w.get("forcing.field", 0)


def convolve(w: Weights, name: str, x: Array) -> Array:
    axes, y = tuple(range(1, x.ndim)), by_channel(w[f"{name}.b"], x)
    for tap in np.ndindex((3,) * len(axes)):
        shifted = np.roll(x, [1 - t for t in tap], axes)
        y = y + np.tensordot(w[f"{name}.w"][(..., *tap)], shifted, 1)
    return y


def network(arch: dict, w: Weights, x: Array) -> Array:
    net = arch["net"]
    if net in ("paper-mlp", "paper-conv"):
        for i in range(4):
            x = (dense if net == "paper-mlp" else convolve)(w, f"l{i}", x)
            x = activate(w, i, x) if i < 3 else x
        return x
    if net == "paper-fno":
        grid = np.meshgrid(*(np.linspace(0, 1, n) for n in x.shape[1:]), indexing="ij")
        return fno(w, np.concatenate([x, grid]))
    if net == "fno":
        return fno(w, x)
    y = pointwise(w, arch["degree"], x)
    if net == "waves":
        angles = w["frequency"] * x
        y += dense(w, "waves", np.stack([np.sin(angles), np.cos(angles)], 1).ravel())
    if net == "reaction":
        y += diffusion(w, "diffusion", x)
    if arch["flux"]:
        y += diffusion(w, "transport", dense(w, "flux", monomials(x, 2)))
    return y


def networks_of(file: Weights, arch: dict, env: int) -> list[Weights]:
    """The weights of the networks whose sum is an environment's vector field."""

    def part(prefix: str) -> Weights:
        return {k.removeprefix(prefix): v for k, v in file.items() if k.startswith(prefix)}

    shared, own = part("shared/"), {k: v[env] for k, v in part("own/").items()}
    if arch["model"] == "leads":
        return [shared, own]
    coded = {k: np.tensordot(file["codes"][env], v, 1) for k, v in part("hyper/").items()}
    return [{k: v + coded.get(k, 0) + own.get(k, 0) for k, v in shared.items()}]


def forecast(path: Path, env: int, start: Array, times: Array, inputs: Array) -> Array:
    """Rolls start [channel, grid...] out, under inputs [time, input, grid...]."""
    file = dict(np.load(path))
    meta = json.loads(file["meta"].tobytes())
    arch, scaling = meta["architecture"], meta["scaling"]
    nets, (rows, final) = networks_of(file, arch, env), TABLEAUX[arch["solver"]]
    mean, scale, n = by_channel(scaling["mean"], start), by_channel(scaling["scale"], start), len(start)
    if scaling["time_input"]:
        clock = np.multiply.outer(times, np.ones_like(start[:1]))
        inputs = np.concatenate([inputs, clock], 1)
    inputs = (inputs - mean[n:]) / scale[n:]
    path_of_z = [((np.log(start) if scaling["log"] else start) - mean[:n]) / scale[:n]]
    for (t0, t1), (u0, u1) in zip(pairwise(times), pairwise(inputs), strict=True):
        steps = int(np.ceil((t1 - t0) / scaling["max_step"])) * arch["substeps"]
        z, h = path_of_z[-1], (t1 - t0) / scaling["time_unit"] / steps
        for step in range(steps):
            rates: list[Array] = []
            for row in rows:
                at = z + h * sum(a * k for a, k in zip(row, rates, strict=True))
                x = np.concatenate([at, u0 + (u1 - u0) * (step + sum(row)) / steps])
                rates.append(arch["gain"] * sum(network(arch, w, x) for w in nets))
            z = z + h * sum(b * k for b, k in zip(final, rates, strict=True))
        path_of_z.append(z)
    states = np.stack(path_of_z) * scale[:n] + mean[:n]
    return np.exp(states) if scaling["log"] else states


if __name__ == "__main__":
    for stored in sorted(Path(sys.argv[1]).glob("*.forecast.npz")):
        model, asked = stored.with_name(stored.name.replace(".forecast", "")), np.load(stored)
        grid = json.loads(np.load(model)["meta"].tobytes())["architecture"]["grid"] or []
        x, u = (asked[k].reshape(len(asked["t"]), -1, *grid) for k in "xu")
        error = np.abs(forecast(model, -1, x[0], asked["t"], u).ravel() - asked["forecast"]).max()
        print(f"{model.name}: largest difference {error:.1e}")
        if not error < 1e-3:
            sys.exit(1)
