name: Packages

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist/*.tar.gz

  wheels:
    strategy:
      fail-fast: false
      matrix:
        # An application needs the glibc of the system that froze it, so Ubuntu is an old one.
        system: &systems [ubuntu-22.04, macos-15, windows-2022]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "cibuildwheel>=3.2,<4" && cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.system }}
          path: dist/*.whl

  application:
    needs: wheels
    # One system's failure must not hold back the others.
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        system: *systems
    runs-on: ${{ matrix.system }}
    env:
      PYTHON: python
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          name: wheels-${{ matrix.system }}
          path: wheels

      - name: Install what Qt links
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y libegl1 libgl1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 \
            libxcb-shape0 libxkbcommon-x11-0
      - name: Freeze
        if: runner.os != 'Windows'
        run: packaging/app/build.sh wheels/*-cp311-*.whl

      - if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1
      - if: runner.os == 'Windows'
        uses: msys2/setup-msys2@v2
        with:
          path-type: inherit
          install: make diffutils openssl
      - name: Freeze on Windows
        if: runner.os == 'Windows'
        shell: msys2 {0}
        run: |
          rm -f /usr/bin/link.exe  # It would hide MSVC's linker.
          packaging/app/build.sh wheels/*-cp311-*.whl

      - name: Install a model and chat
        run: |
          rushlight=$(find build/app/frozen -type f \( -name rushlight -o -name rushlight.exe \))
          "$rushlight" doctor
          "$rushlight" chat -m smollm2-135m --temperature 0 "What is the capital of France?" |
            grep Paris
      - uses: actions/upload-artifact@v4
        with:
          name: application-${{ matrix.system }}
          path: dist/*
