# PyInstaller's recipe, for all three systems. build.sh runs it, in the folder that it works in.
import subprocess
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from rushlight import __version__
from rushlight.diagnostics.report import LIBRARIES
from rushlight.paths import bundled

sys.path.insert(0, SPECPATH)
from contents import EXCLUDED_MODULES, mlx_kernels, standard_library, threads_runtime, trimmed
from icon import render_icon
from notices import notices

here, work = Path(SPECPATH), Path.cwd()
has_mlx = sys.platform == "darwin"
found = Analysis(
    [str(here / "launcher.py")],
    # Commands and children are imported by name, as are wcwidth's tables for each terminal.
    # cffi is imported by miniaudio's C code, and ziamath finds its font by a package's name.
    hiddenimports=[
        *collect_submodules("rushlight"),
        *collect_submodules("wcwidth"),
        "_cffi_backend",
        "ziamath.fonts",
        # MLX's C++ imports these.
        *(["mlx._reprlib_fix", "mlx.__array_api_info"] if has_mlx else []),
        *standard_library(),
    ],
    binaries=threads_runtime(),
    datas=[
        *collect_data_files("rushlight", includes=["registry/**", "resources/**"]),
        *collect_data_files("ziamath", includes=["fonts/*.ttf"]),
        *collect_data_files("latex2mathml", includes=["*.txt"]),
        # latex2mathml reads its own version when it is imported.
        *(files for name in (*LIBRARIES, "latex2mathml") for files in copy_metadata(name)),
        # The GPU's check is remembered by their versions.
        *(files for name in ("mlx", "mlx-metal") if has_mlx for files in copy_metadata(name)),
        *mlx_kernels(),
    ],
    excludes=EXCLUDED_MODULES,
)
binaries, datas = trimmed(found.binaries), trimmed(found.datas)

sources = [
    Path(source)
    for _, source, kind in [*found.pure, *found.scripts, *binaries, *datas]
    # A namespace package has no file, and the last two are ours and Python's.
    if kind != "SYMLINK" and Path(source).name not in ("-", "launcher.py", "base_library.zip")
]
(work / "THIRD-PARTY-NOTICES.txt").write_text(notices(sources, work / "ffmpeg"), encoding="utf-8")

icon = str(render_icon(bundled("resources") / "rushlight.svg", work / "icon.png"))
# Windows decides for each executable whether it gets a console. The names follow Python's.
consoles = {"rushlight": sys.platform != "darwin"}
if sys.platform == "win32":
    consoles["rushlightw"] = False
modules = PYZ(found.pure)
executables = [
    EXE(
        modules,
        found.scripts,
        exclude_binaries=True,
        name=name,
        console=console,
        icon=None if sys.platform == "linux" else icon,
        upx=False,
    )
    for name, console in consoles.items()
]
folder = COLLECT(*executables, binaries, datas, name="rushlight", upx=False)

if sys.platform == "linux":
    # Python's own files may hold debugging data. Libraries from wheels do not survive `strip`.
    inside = Path(folder.name, "_internal")
    pythons = [*inside.glob("libpython*"), *inside.glob("python*/lib-dynload/*.so")]
    subprocess.run(["strip", "--strip-unneeded", *pythons], check=True)
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Rushlight.app",
        icon=icon,
        bundle_identifier="app.rushlight.Rushlight",
        version=__version__,
        info_plist={
            "LSApplicationCategoryType": "public.app-category.productivity",
            "NSHighResolutionCapable": True,
            "NSMicrophoneUsageDescription": (
                "Rushlight records a clip when you ask it to. The clip stays on this computer."
            ),
        },
    )
