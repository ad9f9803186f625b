"""Packs the package and a build of the command into a wheel, with the standard library alone.

As a script it takes FOLDER VERSION OS/ARCH PROGRAM LICENCE... As pip's backend it builds the program with Go.
"""

import base64
import hashlib
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

# The program is static, so any Linux will do. The versions of macOS are Go's least.
PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


def python_version(described: str) -> str:
    """Turns what git describe prints into a version of Python's: a release, and what has changed since."""
    release = re.match(r"v(\d+(?:\.\d+)*)(?:-?(a|b|rc)\.?(\d+))?(?=-|$)", described)
    local = ".".join(re.findall(r"[a-z0-9]+", described[release.end() if release else 0 :].lower()))
    return ("".join(release.groups("")) if release else "0") + (f"+{local}" if local else "")


def pack(folder: Path, described: str, platform: str, program: Path, licences: list[Path]) -> str:
    if platform not in PLATFORMS:
        sys.exit(f"no wheel is known for {platform}, only for {', '.join(PLATFORMS)}")
    project, version = tomllib.loads((HERE / "pyproject.toml").read_text())["project"], python_version(described)
    info, binary = f"dynainfer-{version}.dist-info", f"dynainfer/bin/{program.name}"
    metadata = [
        "Metadata-Version: 2.4",
        "Name: dynainfer",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        *(f"License-File: {path.name}" for path in licences),
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {need}" for need in project["dependencies"]),
    ]
    for extra, needs in project["optional-dependencies"].items():
        metadata += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {need}; extra == "{extra}"' for need in needs)]
    tags = [f"Tag: py3-none-{tag}" for tag in PLATFORMS[platform].split(".")]
    texts = {
        "dynainfer/_version.py": [f'__version__ = "{version}"'],
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": ["Wheel-Version: 1.0", "Generator: dynainfer", "Root-Is-Purelib: false", *tags],
        f"{info}/entry_points.txt": ["[console_scripts]", *(f"{k} = {v}" for k, v in project["scripts"].items())],
    }
    sources = sorted([*HERE.glob("dynainfer/*.py"), HERE / "dynainfer/py.typed", HERE / "_dynainfer_command.py"])
    files = {path.relative_to(HERE).as_posix(): path.read_bytes() for path in sources} | {binary: program.read_bytes()}
    files |= {name: "".join(line + "\n" for line in lines).encode() for name, lines in texts.items()}
    files |= {f"{info}/licenses/{path.name}": path.read_bytes() for path in licences}
    record = "".join(f"{name},sha256={digest(content)},{len(content)}\n" for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = f"dynainfer-{version}-py3-none-{PLATFORMS[platform]}.whl"
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # undated, so that one commit gives one wheel
            entry.create_system, entry.external_attr = 3, (0o100755 if name == binary else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    def output(*command: str) -> str:
        return subprocess.run(command, cwd=HERE.parent, check=True, stdout=subprocess.PIPE, text=True).stdout

    described = output("git", "describe", "--tags", "--always", "--dirty") if (HERE.parent / ".git").exists() else ""
    with tempfile.TemporaryDirectory() as stage:
        output("go", "build", "-trimpath", "-ldflags=-s", "-o", stage, "./cmd/dynainfer")
        platform = "/".join(output("go", "env", "GOOS", "GOARCH").split())
        (program,) = Path(stage).iterdir()
        return pack(Path(wheel_directory), described.strip(), platform, program, [HERE.parent / "LICENSE"])


if __name__ == "__main__":
    out, name, target, built, *texts = sys.argv[1:]
    print(pack(Path(out), name, target, Path(built), [Path(path) for path in texts]))
