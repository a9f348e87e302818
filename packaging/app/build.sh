#!/usr/bin/env bash
# Freezes Rushlight's wheel into an application, and packs that into dist/. Works in build/app.
# On Windows it needs MSYS2's shell, with make and with MSVC on the path.
set -euo pipefail
wheel=$(realpath "${1:?Usage: build.sh WHEEL}")
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
mkdir -p "$root/build/app" "$root/dist"
cd "$root/build/app"

case $(uname) in
  Linux) system=linux python=$PWD/venv/bin/python ;;
  Darwin) system=macos python=$PWD/venv/bin/python ;;
  *) system=windows python=$PWD/venv/Scripts/python ;;
esac
[ -d venv ] || "${PYTHON:-python3}" -m venv venv
pip() {
  "$python" -m pip --quiet --disable-pip-version-check "$@" --constraint "$root/constraints.txt"
}

if ! cmp -s "$here/ffmpeg.sh" ffmpeg/ffmpeg.sh; then
  echo "Building FFmpeg."
  "$here/ffmpeg.sh" .
  cp "$here/ffmpeg.sh" ffmpeg
fi
export PKG_CONFIG_PATH=$PWD/ffmpeg/lib/pkgconfig
case $system in
  linux) export LD_LIBRARY_PATH=$PWD/ffmpeg/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} ;;
  windows)
    INCLUDE="$(cygpath -w ffmpeg/include -a);$INCLUDE" LIB="$(cygpath -w ffmpeg/bin -a);$LIB"
    ;;
esac
av=ffmpeg/$(grep '^av==' "$root/constraints.txt" | tr -d '\r')
if [ ! -d "$av" ]; then
  echo "Building PyAV."
  # pip's cache might hold one that was built for another FFmpeg.
  CFLAGS="-O1" pip wheel --no-cache-dir --no-deps --no-binary av --wheel-dir "$av.part" av
  mv "$av.part" "$av"
fi

echo "Freezing."
pip install --force-reinstall --no-deps "$av"/*.whl "$wheel"
pip install --no-compile "$wheel" pyinstaller licensedcode-data
[ $system != windows ] || cp ffmpeg/bin/*.dll venv/Lib/site-packages/av
rm -rf frozen
"$python" -m PyInstaller --clean --log-level WARN --workpath work --distpath frozen \
  "$here/rushlight.spec"

name=rushlight-$(basename "$wheel" | cut -d - -f 2)-$system-$(uname -m)
if [ $system = macos ]; then
  mkdir "frozen/$name" && mv frozen/Rushlight.app "frozen/$name" && rm -r frozen/rushlight
else
  mv frozen/rushlight "frozen/$name"
fi
mkdir "frozen/$name/sources"
cp ffmpeg-*.tar.xz "$here/ffmpeg.sh" "frozen/$name/sources"
cp "$root/LICENSE" THIRD-PARTY-NOTICES.txt "frozen/$name"

cd frozen
case $system in
  linux)
    cp "$here"/linux/* "$root/resources/rushlight.svg" "$name"
    archive=$root/dist/$name.tar.xz
    tar --owner 0 --group 0 -cf - "$name" | xz --threads 0 >"$archive"
    ;;
  macos) archive=$root/dist/$name.zip && ditto -c -k --keepParent "$name" "$archive" ;;
  windows) archive=$root/dist/$name.zip && "$python" -m zipfile -c "$archive" "$name" ;;
esac
echo "Wrote $archive"
