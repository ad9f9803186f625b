"""Writes the examples' raw files into the current folder. It shares no code with DynaInfer, and needs no packages."""

import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path


def write(name, lines):
    Path(name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def plate(rng):
    """Logistic growth above the medium's own density. Two columns hold each strain, and the outer ones are blank."""
    kinds = {"wt": (0.6, 1.2), "mutA": (0.6, 1.2), "mutB": (0.4, 1.2), "mutC": (0.6, 0.7), "mutD": (0.6, 1.2)}
    strains = ["blank", *kinds, *kinds, "blank"]
    wells = {f"{row}{column}": strain for row in "ABCDEFGH" for column, strain in enumerate(strains, 1)}
    hours, curves = [k / 2 for k in range(49)], []
    for strain in wells.values():
        rate, capacity = (value * rng.gauss(1, 0.02) for value in kinds.get(strain, (0, 0)))
        start = rng.uniform(0.008, 0.012)
        cells = [capacity / (1 + (capacity / start - 1) * math.exp(-rate * t)) if rate else 0 for t in hours]
        curves.append([0.09 + n + rng.gauss(0, 0.004) for n in cells])
    rows = [
        f"{int(t)}:{int(t % 1 * 60):02}:00,{rng.gauss(37, 0.1):.1f}," + ",".join(f"{curve[k]:.3f}" for curve in curves)
        for k, t in enumerate(hours)
    ]
    write("plate.csv", ["Kinetic read,OD600", "", "Time,T° 600," + ",".join(wells), *rows])
    write("layout.csv", ["well,strain", *(f"{well},{strain}" for well, strain in wells.items())])


def study(rng):
    """Three tablets, 12 hours apart, into one compartment. Every fourth patient clears the drug slowly."""
    lines, absorption = ["ID,TIME,AMT,DV,EVID,WT,SEX"], 1.2
    for patient in range(1, 33):
        weight, sex = round(rng.uniform(50, 105)), rng.choice("FM")
        clearance = (3 if patient % 4 == 0 else 8) * (weight / 70) ** 0.75 * rng.gauss(1, 0.05)
        volume = 40 * weight / 70
        k, doses = clearance / volume, (0, 12, 24)
        rows = [(t, 1, f"{t},200,.,1") for t in doses]
        for t in (0.5, 1, 2, 4, 8, 12, 24, 25, 26, 28, 32, 36, 48):
            curve = sum(math.exp(-k * (t - at)) - math.exp(-absorption * (t - at)) for at in doses if at < t)
            level = 200 / volume * absorption / (absorption - k) * curve
            rows.append((t, 0, f"{t},.,{level * rng.gauss(1, 0.05):.3f},0"))
        lines += [f"{patient},{row},{weight},{sex}" for _, _, row in sorted(rows)]
    write("study.csv", lines)


def pumps(rng, day, samples, faults):
    """Rows in the order of time, as a logger writes them. A fault is a sample, a friction and a flow for each rpm."""
    rows = []
    for pump, fault in faults.items():
        rpm, flow, phase = rng.uniform(1100, 1500), rng.uniform(22, 30), rng.uniform(0, 6)
        for k in range(samples):
            friction, delivery = fault[1:] if fault and k >= fault[0] else (0.3, 0.02)
            volts, then = (220 + 30 * math.sin(0.21 * at + phase) + 15 * math.sin(0.53 * at) for at in (k, k + 1))
            when = datetime(2025, 3, day, 8, tzinfo=UTC) + timedelta(minutes=k)
            rows.append(f"{when:%Y-%m-%d %H:%M},{pump},{volts:.1f},{rng.gauss(rpm, 3):.0f},{rng.gauss(flow, 0.08):.2f}")
            for v in (volts + (then - volts) * (i + 0.5) / 50 for i in range(50)):
                rpm, flow = rpm + (1.8 * v - friction * rpm) / 50, flow + 0.2 * (delivery * rpm - flow) / 50
    return ["timestamp,pump,volts,rpm,flow", *sorted(rows)]


if __name__ == "__main__":
    plate(random.Random(1))
    study(random.Random(2))
    healthy, worn, blocked = dict.fromkeys(f"P{i}" for i in range(1, 9)), (0.36, 0.02), (0.3, 0.015)
    write("fleet.csv", pumps(random.Random(3), 3, 120, healthy | {"P3": (45, *worn), "P7": (80, *worn)}))
    write("live.csv", pumps(random.Random(4), 4, 60, {"P1": None, "P2": (20, *worn), "P4": (40, *blocked)}))
