# This workflow has not yet run on GitHub, and the tests have not yet run in the official Slicer.
name: Desktop tests

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  desktop:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, system: linux }
          - { runner: windows-latest, system: win }
          - { runner: macos-latest, system: macosx }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Download Slicer
        run: >
          curl --fail --location --retry 3 --output "$RUNNER_TEMP/download"
          "https://download.slicer.org/download?version=5.12&stability=release&os=${{ matrix.system }}"
      - name: Install it on Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin
          mkdir "$RUNNER_TEMP/Slicer"
          tar -xzf "$RUNNER_TEMP/download" -C "$RUNNER_TEMP/Slicer" --strip-components 1
          Xvfb :1 -screen 0 1600x1000x24 &
          echo "DISPLAY=:1" >> "$GITHUB_ENV"
          echo "SLICER=$RUNNER_TEMP/Slicer/Slicer" >> "$GITHUB_ENV"
      - name: Install it on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          Move-Item "$env:RUNNER_TEMP/download" "$env:RUNNER_TEMP/setup.exe"
          Start-Process -Wait "$env:RUNNER_TEMP/setup.exe" -ArgumentList "/S", "/D=$env:RUNNER_TEMP\Slicer"
          "SLICER=$env:RUNNER_TEMP\Slicer\Slicer.exe" >> $env:GITHUB_ENV
      - name: Give Windows a software OpenGL driver
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - name: Install it on macOS
        if: runner.os == 'macOS'
        run: |
          mv "$RUNNER_TEMP/download" "$RUNNER_TEMP/Slicer.dmg"
          # The disk image asks to accept Slicer's licence.
          hdiutil attach "$RUNNER_TEMP/Slicer.dmg" -mountpoint "$RUNNER_TEMP/image" <<< Y > /dev/null
          cp -R "$RUNNER_TEMP/image/Slicer.app" "$RUNNER_TEMP"
          echo "SLICER=$RUNNER_TEMP/Slicer.app" >> "$GITHUB_ENV"
      - name: Test
        run: python3 Tools/run.py test-desktop "$SLICER"
