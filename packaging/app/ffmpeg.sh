#!/usr/bin/env bash
# Builds an FFmpeg that only reads sound, in FOLDER/ffmpeg, and keeps its source in FOLDER.
# The one in PyAV's wheel links x264 and x265, which are under the GPL, and is 100 MB.
set -euo pipefail
mkdir -p "${1:?Usage: ffmpeg.sh FOLDER}"
cd "$1"

name=ffmpeg-8.1.2
digest=464beb5e7bf0c311e68b45ae2f04e9cc2af88851abb4082231742a74d97b524c
if [ ! -f $name.tar.xz ]; then
  curl --fail --silent --show-error --location --output $name.part \
    https://ffmpeg.org/releases/$name.tar.xz ||
    { echo "Cannot download $name.tar.xz. Put a copy of it in $PWD." >&2 && exit 1; }
  mv $name.part $name.tar.xz
fi
[ "$(openssl dgst -sha256 -r $name.tar.xz | cut -c -64)" = $digest ] ||
  { echo "$PWD/$name.tar.xz is not FFmpeg's release: its SHA-256 differs." >&2 && exit 1; }

options=(
  --prefix="$PWD/ffmpeg" --enable-shared --disable-static --disable-debug --disable-x86asm
  --disable-everything --disable-autodetect --disable-network --disable-programs --disable-doc
  --enable-demuxer="aac,aiff,flac,matroska,mov,mp3,ogg,wav"
  --enable-parser="aac,ac3,flac,mpegaudio,opus,vorbis"
  --enable-decoder="aac,ac3,eac3,alac,amrnb,amrwb,flac,gsm_ms,mp2float,mp3float,opus,speex,vorbis"
  --enable-decoder="pcm_*,adpcm_ima_qt,adpcm_ima_wav,adpcm_ms"
  # PyAV's resampler is a graph of filters.
  --enable-filter="aformat,aresample"
)
case $(uname) in
  MSYS* | MINGW*) options+=(--toolchain=msvc) ;;
esac

rm -rf $name ffmpeg
tar -xf $name.tar.xz
cd $name
./configure "${options[@]}" >configure.log || { cat configure.log >&2 && exit 1; }
make -s -j "$(getconf _NPROCESSORS_ONLN)" install >make.log 2>&1 || { tail make.log >&2 && exit 1; }
cp LICENSE.md COPYING.LGPLv2.1 ../ffmpeg
cd ..
rm -rf $name
