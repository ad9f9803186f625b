"""Evaluates a model.npz in NumPy alone, as docs/model-format.md describes.

`python evaluate_model.py FOLDER...` checks it against the stored forecasts in folders
such as testdata/models/v1 and testdata/models/v1-more.
"""

import json
import sys
from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations_with_replacement, pairwise
from pathlib import Path

import numpy as np

Array = np.ndarray
Weights = dict[str, Array]

DIFFERENCES = ["xx", "yy", "xxyy", "x", "y", "xxx", "yyy", "xxxx", "yyyy"]
TABLEAUX = {
    "euler": ([[]], [1]),
    "midpoint": ([[], [1 / 2]], [0, 1]),
    "rk4": ([[], [1 / 2], [0, 1 / 2], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
    "rk38": ([[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8]),
    "rosenbrock": (
        [[], [0.871733043016918], [0.8445706001536942, -0.11299064236484185], [0, 0, 1]],
        [0.24212380706095346, -1.2232505839045147, 1.545260255335102, 0.435866521508459],
    ),
}
GAMMA = 0.435866521508459
COUPLINGS = [
    [],
    [-0.871733043016918],
    [-0.9033805701304408, 0.054180672388095326],
    [0.24212380706095346, -1.2232505839045147, 0.5452602553351021],
]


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


def coupled(w: Weights, couplings: list[list[list[int]]], x: Array) -> Array:
    factors, weights = np.append(x, 0 * x), iter(w["terms"])
    bent = sorted({j for rate in couplings for term in rate for j in term if j >= len(x)})
    for j, (slope, shift) in zip(bent, w.get("saturations", []), strict=True):
        factors[j] = np.tanh((1 + slope) * x[j - len(x)] + shift)
    return np.array([sum(next(weights) * factors[term].prod() for term in rate) for rate in couplings])


def second(v: Array, axis: int) -> Array:
    return np.roll(v, -1, axis) - 2 * v + np.roll(v, 1, axis)


def first(v: Array, axis: int) -> Array:
    return (np.roll(v, -1, axis) - np.roll(v, 1, axis)) / 2


def diffusion(w: Weights, name: str, x: Array) -> Array:
    def coefficient(key: str) -> Array:
        return by_channel(w[f"{name}.{key}"], x)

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


def stencils(w: Weights, names: list[str], x: Array) -> Array:
    """The sum of those that the file has, each of one more Laplacian of x than the last."""
    y = diffusion(w, names[0], x)
    if names[1:] and f"{names[1]}.rate" in w:
        y = y + stencils(w, names[1:], np.sum([second(x, axis) for axis in range(1, x.ndim)], 0))
    return y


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


def formula(e: dict, variables: Array | list, parameters: list) -> Array:
    op, args = e["op"], [formula(arg, variables, parameters) for arg in e.get("args", [])]
    if not args:
        leaves = {"number": [e.get("value", 0)], "variable": variables, "parameter": parameters}
        return np.asarray(leaves[op][e.get("index", 0)], float)
    if op in "+*":
        return reduce(np.add if op == "+" else np.multiply, args)
    return getattr(np, {"-": "negative", "/": "divide", "^": "float_power"}.get(op, op))(*args)


def difference(v: Array, axes: str, fine: bool) -> Array:
    """The central difference of a channel along axes such as "xxyy"."""
    for axis, order in ((-1, axes.count("x")), (-2, axes.count("y")))[: v.ndim]:
        for _ in range(order // 2):
            v = second(v, axis)
        v = first(v, axis) if order % 2 else v
        v = v - fine * [0, 1 / 6, 1 / 12, 1 / 4, 1 / 6][order] * second(v, axis)
    return v


def parameter(p: dict, w: float) -> float:
    centre, low, high = p["centre"], p.get("low"), p.get("high")
    if low is not None and high is not None:
        return low + (high - low) / (1 + np.exp(-w) * (high - centre) / (centre - low))
    if low is not None:
        return low + (centre - low) * np.exp(w)
    return centre + p["scale"] * w if high is None else high + (centre - high) * np.exp(-w)


def equation(eq: dict, w: Weights, x: Array) -> Array:
    states = x[: len(eq["rates"])] if x.ndim > 1 else []
    z = [*x, *(difference(v, axes, eq.get("fine", False)) for v in states for axes in DIFFERENCES)]
    values = [formula(value, z, []) for value in eq["values"]]
    parameters = [parameter(p, w[p["name"]].item()) for p in eq["parameters"]]
    pairs = zip(eq["gains"], eq["rates"], strict=True)
    return np.array([formula(gain, z, []) * formula(rate, values, parameters) + 0 * x[0] for gain, rate in pairs])


def assign(eq: dict, w: Weights, kind: str, z: Array, u: Array) -> Array:
    """Returns z with the states that the starts, or the readouts, give."""
    x, z = np.concatenate([z, u]), z.copy()
    parameters = [parameter(p, w[p["name"]].item()) for p in eq["parameters"]]
    for given in eq.get(kind, []):
        value, c = formula(given["value"], [formula(v, x, []) for v in eq["values"]], parameters), given["state"]
        ends = np.array([value, *(formula(eq["values"][c], [end] * len(x), []) for end in (0, 1))])
        value, zero, one = ends if eq["gains"][c]["op"] == "number" else np.log(ends)
        z[c] = (value - zero) / (one - zero)
    return z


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
    if net == "equation":
        return equation(arch["equation"], w, x)
    if net == "fno":
        return fno(w, x)
    if "couplings" in arch:
        return coupled(w, arch["couplings"], x)
    y = pointwise(w, arch["degree"], x)
    if net == "waves":
        angles = w["frequency"] * x
        y += dense(w, "waves", np.stack([np.sin(angles), np.cos(angles)], 1).ravel())
    if net == "reaction":
        y += stencils(w, ["diffusion", "fourth", "sixth"], x)
    if arch["flux"]:
        y += stencils(w, ["transport", "transport4"], dense(w, "flux", monomials(x, 2)))
    if net == "reaction" and (hidden := arch["hidden"]):
        velocities = x[len(y) :][:hidden]
        return np.concatenate([velocities, y[hidden:], y[:hidden] + diffusion(w, "damping", velocities)])
    return y


def kept(arch: dict) -> int:
    """The number of states whose rates are not the network's."""
    return arch.get("levels", 0) + arch.get("delay", {}).get("order", 0)


def memory_rate(x: float, memory: Array) -> Array:
    """The delay times the rates of the states that hold the past of x."""
    i, j = np.indices((len(memory),) * 2)
    m = np.append(memory[0] - memory[1:].sum(), memory[1:])
    rate = (2 * j[0] + 1) * ((-1.0) ** j[0] * x - (-1.0) ** np.maximum(i - j, 0) @ m)
    return np.append(rate.sum(), rate[1:])


def framed(arch: dict, w: Weights, z: Array, u: Array) -> Array:
    """The network's rate, as it sees levels, angles, doses and a delay."""
    moving, levels, angles = len(z) - kept(arch), arch.get("levels", 0), arch.get("angles", [])
    x, u, behind = z[:moving].copy(), u.copy(), z[moving : moving + levels]
    drift, delay = arch.get("drift", False), arch.get("delay")
    x[:levels] = behind if drift else x[:levels] - behind
    u[[dose["input"] for dose in arch.get("doses", [])]] = 0
    cosines, x[angles] = np.cos(x[angles]), np.sin(x[angles])
    rate = arch["gain"] * network(arch, w, np.concatenate([x, u, cosines, z[moving + levels :][:1]]))
    for c, speed in enumerate(arch.get("speeds", [])):
        rate[c] *= speed
    rate = np.concatenate([rate, drift * rate[:levels]])
    for c in range(levels if drift else 0):
        rate[c] += w[f"return{c}"][0] * (z[moving + c] - z[c])
    if delay:
        return np.append(rate, memory_rate(z[delay["channel"]], z[moving:]) / delay["time"] / np.exp(w["delay"]))
    return rate


def step(solver: str, field: Callable[[Array, float], Array], z: Array, h: float) -> Array:
    """One step of length h. The field takes a state, and the share of the step that has passed."""
    rows, final = TABLEAUX[solver]
    rates: list[Array] = []
    for row, couplings in zip(rows, COUPLINGS, strict=False):
        rate = field(z + h * sum(a * k for a, k in zip(row, rates, strict=True)), sum(row))
        if solver == "rosenbrock":
            jacobian = np.stack([field(z + d, 0) - field(z - d, 0) for d in 1e-4 * np.eye(len(z))], 1) / 2e-4
            coupled = sum(g / GAMMA * k for g, k in zip(couplings, rates, strict=True))
            rate = np.linalg.solve(np.eye(len(z)) - h * GAMMA * jacobian, rate + coupled) - coupled
        rates.append(rate)
    return z + h * sum(b * k for b, k in zip(final, rates, strict=True))


def step_ends(arch: dict, scaling: dict, elapsed: float, gap: float) -> Array:
    """The shares of an interval at which the solver's steps begin and end."""
    if gap == 0:
        return np.zeros(1)
    if decades := scaling.get("decades"):
        span = np.log1p(gap / (decades["first"] / decades["growth"] + elapsed))
        ends = np.expm1(np.linspace(0, span, int(np.ceil(span / np.log1p(decades["growth"]))) + 1)) / np.expm1(span)
    else:
        ends = np.linspace(0, 1, int(np.ceil(gap / scaling["max_step"])) + 1)
    shares = (np.arange(arch["substeps"]) / arch["substeps"]) ** (2 if arch["solver"] == "rosenbrock" else 1)
    return np.append(ends[:-1, None] + np.outer(np.diff(ends), shares), 1)


def acting(timing: dict, times: Array, u: Array, k: int, share: float) -> float:
    """An input's value at a share of interval k."""
    ends = times[k : k + 2] - timing.get("lag", 0)
    if not timing.get("held"):
        return float(np.interp(share, [0, 1], np.interp(ends, times, u)))
    area = np.interp(ends, times, np.cumsum([0, *(u[:-1] * np.diff(times))])) + u[0] * np.minimum(ends - times[0], 0)
    return float(np.diff(area)[0] / np.diff(ends)[0])


def networks_of(file: Weights, arch: dict, env: int) -> list[Weights]:
    """The weights of the networks whose sum is an environment's vector field."""

    def part(prefix: str) -> Weights:
        return {k.removeprefix(prefix): v for k, v in file.items() if k.startswith(prefix)}

    shared, own = part("shared/"), {k: v[env] for k, v in part("own/").items()}
    if arch["model"] == "leads":
        return [shared, own]
    coded = {k: np.tensordot(file["codes"][env], v, 1) for k, v in part("hyper/").items()}
    return [{k: v + coded.get(k, 0) + own.get(k, 0) for k, v in shared.items()}]


def guess_hidden(x: Array, dt: Array, hidden: int, noise: dict) -> Array:
    """Appends to x [sample, channel] each hidden state's guess: a channel's local slope."""
    clock, k = np.cumsum([0, *dt]), np.arange(len(x))
    z = [np.interp(clock, clock[np.isfinite(c)], c[np.isfinite(c)]) for c in x.T]
    reach = 2 if np.sqrt(max(noise["measurement"])) > noise["step"] / 10 else 1
    first, last = np.maximum(k - reach, 0), np.minimum(k + reach, len(dt))
    for c in range(hidden):
        slope = (z[c][last] - z[c][first]) / np.maximum(clock[last] - clock[first], 1e-300)
        z.append(np.clip(slope, -5, 5))
    return np.stack(z, 1)


def recall(x: Array, dt: Array, delay: dict) -> Array:
    """The guess [sample, state] of the memory of x, after a level past."""
    memories = [x[0] * np.eye(delay["order"])[0]]
    for k, length in enumerate(np.minimum(dt / delay["time"] / 16, 0.25 / delay["order"])):
        m = memories[-1]
        for share in (np.arange(16) + 0.5) / 16:
            m = m + length * memory_rate(x[k] + share * (x[k + 1] - x[k]), m)
        memories.append(m)
    return np.stack(memories)


def follow(x: Array, process: Array, v: Array, advance: Callable[[Array, int], Array]) -> Array:
    """The states behind the measurements x of variances v, under the diagonal filter."""
    z, p, s, errors = x.copy(), v.copy(), v.copy(), 0 * x
    for k, q in enumerate(process, 1):
        s[k], errors[k] = p[k - 1] + q + v[k], advance(z[k - 1], k - 1) - x[k]
        z[k], p[k] = x[k] + errors[k] * v[k] / s[k], v[k] * (1 - v[k] / s[k])
    pull = 0 * x[0]
    for k in range(len(process), 0, -1):
        transpose = np.stack([advance(z[k - 1] + d, k - 1) - advance(z[k - 1] - d, k - 1) for d in 1e-4 * np.eye(len(pull))])
        pull = transpose / 2e-4 @ ((errors[k] + v[k] * pull) / s[k])
        z[k - 1] -= p[k - 1] * pull / (1 + 0.1 * p[k - 1] / np.minimum(np.roll(s[k], -1), np.roll(s[k], -2)))
    return z


def project(x: Array, readout: dict) -> Array:
    """The states of least squares behind rows of sensors."""
    loadings, sigma = np.transpose(readout["loadings"]), np.sqrt(np.add(readout["noise"], readout.get("curves", {}).get("variances", 0)))
    rows = zip(x / sigma, np.isfinite(x), strict=True)
    return np.stack([np.linalg.lstsq((loadings / sigma[:, None])[has], row[has], rcond=None)[0] for row, has in rows])


def show(z: Array, u: Array, readout: dict) -> Array:
    """The sensors [sample, channel] of the states z and the inputs u."""
    z = z[:, : len(readout["loadings"])]
    if not (curves := readout.get("curves")):
        return z @ readout["loadings"]
    terms = monomials(np.clip(np.hstack([z, u[:, : curves["inputs"]]]), -6, 6).T, curves["degree"])
    return z @ readout["loadings"] + curves["weights"][0] + terms.T @ curves["weights"][1:]


def estimate(x: Array, dt: Array, arch: dict, noise: dict, advance: Callable[[Array, int], Array]) -> Array:
    """The likeliest states [sample, state] behind the measurements x, by Gauss-Newton."""
    hidden, levels = arch["hidden"], arch.get("levels", 0)
    guess, drift = guess_hidden(x, dt, hidden - kept(arch), noise), arch.get("drift", False)
    guess = np.hstack([guess, drift * guess[:, :levels]])
    start = np.sqrt(5 * np.array(noise["process"]) + noise["measurement"])[:levels] if drift else 1
    if delay := arch.get("delay"):
        guess, start = np.hstack([guess, recall(guess[:, delay["channel"]], dt, delay)]), 1 / np.arange(1, kept(arch) + 1)
    sigma = np.sqrt(noise["measurement"][: x.shape[1]] + [np.inf if noise.get("untied") else 0.5] * hidden)
    weight = np.pad(np.isfinite(x), [(0, 0), (0, hidden)], constant_values=True) / sigma
    weight[:, guess.shape[1] - kept(arch) :] = (np.arange(len(x)) == 0)[:, None] / start
    lengths = np.ones_like(dt) if noise.get("even") else np.maximum(dt / noise["step"], 0.05)
    tau = np.sqrt(np.outer(lengths, noise["process"]))
    if noise.get("diagonal"):
        return follow(guess, tau**2, np.where(np.isfinite(x), sigma**2, 4), advance)

    def residuals(z: Array) -> Array:
        steps = [(advance(z[k], k) - z[k + 1]) / tau[k] for k in range(len(dt))]
        return np.concatenate([((z - guess) * weight).ravel(), *steps])

    z, nudges = guess, 1e-6 * np.eye(guess.size).reshape(-1, *guess.shape)
    for _ in range(20):
        r = residuals(z)
        jacobian = np.stack([(residuals(z + nudge) - r) / 1e-6 for nudge in nudges], 1)
        move = np.linalg.lstsq(jacobian, -r, rcond=None)[0].reshape(z.shape)
        z = z + move / max(1, np.abs(move).max())
        if np.abs(move).max() < 1e-6:
            break
    return z


def grain(x: Array) -> float:
    """The variance of the noise in one channel's frames, or 0 if they are too small to tell."""
    found = []
    for frames in (x, np.diff(x, axis=0) / np.sqrt(2))[: len(x)]:
        lines = frames.reshape(-1, x.shape[-1])
        lines = lines[:: int(np.ceil(len(lines) / np.ceil(2048 / x.shape[-1]))), :2048]
        sizes = np.sort(np.abs(np.diff(lines, 4)).ravel()) / np.sqrt(70)
        found += [(sizes[len(sizes) // 2] / 0.6745) ** 2 + 1e-10] if len(sizes) >= 16 else []
    return min(found, default=0)


def whittaker(v: Array, penalty: float) -> Array:
    for axis, n in enumerate(v.shape):
        bends = np.diff(np.eye(n), 2, axis=0)
        v = np.moveaxis(np.tensordot(np.linalg.inv(np.eye(n) + penalty * bends.T @ bends), v, (1, axis)), 0, axis)
    return v


def filtered(x: Array, dt: Array, hidden: int, by: dict, advance: Callable[[Array, int], Array]) -> Array:
    """The states [sample, state, grid...] of a field, each from the complete frames x up to its own."""
    n = x.shape[1]
    noise = np.array([grain(x[:, c]) or by["noise"][c] for c in range(n)]) / np.mean(by["noise"])

    def smooth(frame: Array) -> Array:
        return np.stack([whittaker(v, by["smoothing"] * own) for v, own in zip(frame, noise, strict=True)])

    z = np.concatenate([smooth(x[0]), 0 * x[0, :hidden]])
    for _ in range(3 if hidden and len(dt) else 0):
        z[n:] += smooth(x[1] - advance(z, 0)[:n])[:hidden] / dt[0]
    path, variances = [z], by["memory"] * noise
    doubts = [np.diag([r, 1e4 * (1 + r)][: 1 + (c < hidden)]) for c, r in enumerate(variances)]
    for k, steps in enumerate(dt / by["step"]):
        z = advance(z, k).copy()
        for c, surprise in enumerate(smooth(x[k + 1] - z[:n])):
            size = len(doubts[c])
            carry = np.array([[1, steps], [0, 1]])[:size, :size]
            doubt = carry @ (doubts[c] + np.diag([0, steps][-size:])) @ carry.T
            gain = doubt[0] / (doubt[0, 0] + variances[c])
            doubts[c] = doubt - np.outer(gain, doubt[0])
            z[c::n] += np.multiply.outer(gain / [1, by["step"]][:size], surprise)
        path.append(z)
    return np.stack(path)


def forecast(path: Path, env: int, start: Array, times: Array, inputs: Array) -> Array:
    """Rolls start [channel, grid...] out, under inputs [time, input, grid...].

    start may also be a prefix [sample, channel, grid...], which hidden states and noise need.
    Unlike `predict`, this neither sets spikes aside nor thins a dense prefix, and a field's may have no gaps.
    """
    file = dict(np.load(path))
    meta = json.loads(file["meta"].tobytes())
    arch, scaling = meta["architecture"], meta["scaling"]
    if arch["net"] == "clock":
        raise NotImplementedError("a clock has no dynamics to roll out; use `dynainfer predict`")
    if arch["net"] == "equation" and any(timing.get("dose") for timing in scaling.get("timings", [])):
        raise NotImplementedError("the doses of an equation need `dynainfer predict`")
    nets = networks_of(file, arch, env)
    prefix = np.reshape(start, (-1, scaling["channels"], *(arch["grid"] or [])))
    mean, scale, n = by_channel(scaling["mean"], prefix[0]), by_channel(scaling["scale"], prefix[0]), scaling["channels"]
    added, eq = 0, arch.get("equation")
    if opening := scaling.get("opening"):
        origin = 0 if opening["at_zero"] else times[0]
        added = 1 + int(origin < times[0])
        times, inputs = np.append([origin] * added, times), np.concatenate([inputs[[0] * added], inputs])
        prefix = np.concatenate([np.full((added, n), np.nan), prefix])
    if scaling["time_input"]:
        clock = np.multiply.outer(times, np.ones_like(prefix[0, :1]))
        inputs = np.concatenate([inputs, clock], 1)
    inputs, gaps = (inputs - mean[n:]) / scale[n:], np.diff(times)

    def field(k: int, begin: float, end: float, z: Array, passed: float) -> Array:
        share = begin + passed * (end - begin)
        u = inputs[k] + (inputs[k + 1] - inputs[k]) * share
        for j, timing in enumerate(scaling.get("timings", [])):
            u[j] = acting(timing, times, inputs[:, j], k, share)
        return np.sum([framed(arch, w, z, u) for w in nets], 0)

    def advance(z: Array, k: int) -> Array:
        if opening and k == 0:
            z = assign(eq, nets[0], "starts", z, inputs[1])
        for dose in arch.get("doses", []):
            targets = np.arange(len(z) - arch.get("levels", 0)) if dose["state"] < 0 else np.array([dose["state"]])
            gains = np.sum([w[f"dose{dose['input']}"] for w in nets], 0)
            moving = len(z) - arch.get("levels", 0)
            jump = np.bincount(targets, gains * np.nan_to_num(inputs[k, dose["input"]]), moving)
            z = z + np.concatenate([jump, arch.get("drift", False) * jump[: len(z) - moving]])
        for begin, end in pairwise(step_ends(arch, scaling, times[k] - times[0], gaps[k])):
            z = step(arch["solver"], partial(field, k, begin, end), z, (end - begin) * gaps[k] / scaling["time_unit"])
        return assign(eq, nets[0], "readouts", z, inputs[k + 1]) if opening else z

    known = ((np.log(prefix) if scaling["log"] else prefix) - mean[:n]) / scale[:n]
    for angle in scaling.get("angles", []):
        known[:, angle["channel"]] = np.unwrap(known[:, angle["channel"]])
    if readout := scaling.get("readout"):
        known = project(known, readout)
    if noise := meta["loss"]["noise"]:
        known = estimate(known, gaps[: len(known) - 1] / scaling["time_unit"], arch, noise, advance)
    elif by := meta["loss"].get("filter"):
        known = filtered(known, gaps[: len(known) - 1] / scaling["time_unit"], arch["hidden"], by, advance)
    elif arch["hidden"]:
        known = np.pad(known, [(0, 0), (0, arch["hidden"])])
    noisy = noise and max(noise["measurement"]) > 0.005**2
    follows = meta["settings"]["loss"] == "likelihood" and (noisy or arch["hidden"] or added or len(known) > 3)
    path_of_z = list(known if follows or "filter" in meta["loss"] else known[:1])
    for k in range(len(path_of_z) - 1, len(gaps)):
        path_of_z.append(advance(path_of_z[-1], k))
    states = np.stack(path_of_z)[added:]
    if readout:
        states = show(states, inputs, readout)
    states = states[:, :n] * scale[:n] + mean[:n]
    states = np.exp(states) if scaling["log"] else states
    for angle in scaling.get("angles", []):
        states[:, angle["channel"]] = angle["low"] + (states[:, angle["channel"]] - angle["low"]) % angle["period"]
    for c, sensor in enumerate(scaling.get("sensors", [])):
        low, high = (sensor.get(end, {"value": far})["value"] for end, far in (("floor", -np.inf), ("ceiling", np.inf)))
        states[:, c] = np.clip(states[:, c], low, high)
    return states


def largest_difference(stored: Path) -> float:
    """Compares with the Go forecasts, from one sample and, where stored, from a prefix."""
    model, answers = (stored.with_name(stored.name.replace(".forecast", part)) for part in ("", ".answers"))
    asked, grid = np.load(stored), json.loads(np.load(model)["meta"].tobytes())["architecture"]["grid"] or []
    x, u = (asked[k].reshape(len(asked["t"]), -1, *grid) for k in "xu")
    cases = [(-1, 1, asked["forecast"])]
    if answers.exists():
        go = np.load(answers)
        cases.append((int(go["envs"][0]), int(go["default_prefix"][0]), go["from_default_prefix"]))
    return np.max([np.abs(forecast(model, env, x[:k], asked["t"], u).ravel() - want) for env, k, want in cases])


if __name__ == "__main__":
    for stored in sorted(path for folder in sys.argv[1:] for path in Path(folder).glob("*.forecast.npz")):
        try:
            error = largest_difference(stored)
        except NotImplementedError as reason:
            print(f"{stored.name}: {reason}")
            continue
        print(f"{stored.name}: largest difference {error:.1e}")
        if not error < 1e-3:
            sys.exit(1)
