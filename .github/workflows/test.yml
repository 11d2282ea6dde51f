name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1" # the tests read UTF-8 files, and Python 3.12 on Windows assumes another encoding
    steps:
      - uses: actions/checkout@v5
      - name: Set up the Python version of Slicer
        id: slicer-python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          update-environment: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install the libraries that Qt needs, and the programs that check the exports
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y libdbus-1-3 libegl1 libfontconfig1 libgl1 libxkbcommon0
          sudo apt-get install -y dcmtk dicom3tools orthanc
      - name: Lint
        if: runner.os == 'Linux'
        run: python3 Tools/run.py lint
        env:
          XRAYCAD_SLICER_PYTHON: ${{ steps.slicer-python.outputs.python-path }}
      - name: Test
        run: python3 Tools/run.py test
        env:
          XRAYCAD_SLICER_PYTHON: ${{ steps.slicer-python.outputs.python-path }}
      - name: Run the tutorials and the long tests
        if: runner.os == 'Linux'
        run: python3 Tools/run.py test-slow
