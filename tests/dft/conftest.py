import gzip
from pathlib import Path

import pytest
from crystals import rock_salt_text

from spinfer.dft import Elk

# Logs its call, does what the test put in "mischief", and leaves the output of a real run of US.
STAND_IN = """#!/bin/sh
home=$(dirname "$0")
[ -f elk.in ] || exec grep "Elk.* version" "$home/INFO.OUT"
cksum < elk.in >> "$home/calls"
calls=$(wc -l < "$home/calls")
cp "$home"/*.OUT .
. "$home/mischief"
"""
SPECIES = "'{0}'\n'name'\n-1.0\n1.0\n0.2E-06 {1} 50.0 500 : rminsp, rmt, rmaxsp, nrmt\n1\n"


@pytest.fixture(scope="session")
def elk_output():
    """What Elk 10.2.4 wrote for ferromagnetic US with spin-orbit coupling, by file name."""
    return {path.stem: gzip.decompress(path.read_bytes()).decode() for path in Path(__file__).parent.glob("data/*.gz")}


@pytest.fixture
def stand_in(tmp_path, elk_output, monkeypatch):
    """A script that takes Elk's place."""
    home = tmp_path / "elk"
    home.mkdir()
    species = {f"{symbol}.in": SPECIES.format(symbol, radius) for symbol, radius in {"U": 3.0, "S": 2.4}.items()}
    for name, text in (elk_output | species | {"elk": STAND_IN, "mischief": "", "calls": "", "STATE.OUT": ""}).items():
        (home / name).write_text(text, encoding="utf-8")
    (home / "elk").chmod(0o755)
    monkeypatch.setenv("SPINFER_ELK", str(home / "elk"))
    monkeypatch.setenv("SPINFER_ELK_SPECIES", str(home))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return Elk.find()


@pytest.fixture
def cif(tmp_path):
    (tmp_path / "US.cif").write_text(rock_salt_text())
    return tmp_path / "US.cif"
