import platform
import subprocess

import pytest

from rushlight.diagnostics import cpu_features


@pytest.mark.parametrize(
    ("system", "machine", "listed", "said"),
    [
        ("Linux", "aarch64", "Features\t: fp asimd crc32", "none (no dotprod, i8mm, sme, sme2)"),
        ("Linux", "aarch64", "Features\t: asimddp svei8mm", "dotprod (no i8mm, sme, sme2)"),
        ("Linux", "aarch64", "Features\t: asimddp i8mm sme sme2", "dotprod, i8mm, sme, sme2"),
        ("Linux", "x86_64", "flags\t: avx2 avx_vnni", "avx2, avx_vnni (no avx512_vnni, amx_int8)"),
        (
            *("Darwin", "arm64"),
            "hw.optional.arm.FEAT_DotProd: 1\nhw.optional.arm.FEAT_I8MM: 0\n",
            "dotprod (no i8mm, sme, sme2)",
        ),
        ("Windows", "AMD64", "", "not checked"),
    ],
)
def test_the_features_that_choose_kernels_are_named(
    tmp_path, monkeypatch, system, machine, listed, said
):
    (tmp_path / "cpuinfo").write_text(listed)
    answer = subprocess.CompletedProcess([], 0, listed.encode())
    monkeypatch.setattr(cpu_features, "_CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: answer)
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert cpu_features.describe_cpu_features() == said
