name: Build

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A Linux bundle needs a glibc as new as the builder's, so that is the oldest image.
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the fixtures' line ends
        run: git config --global core.autocrlf false && git config --global core.longpaths true
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install Qt's libraries and the tests' servers
        if: runner.os == 'Linux'
        run: |
          # The set-up installs system packages only as root.
          sudo env "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" "$(command -v python)" packaging/bootstrap.py
          sudo chown -R "$USER" .
      - name: Run every check
        if: runner.os == 'Linux'
        run: .ci/run
      - name: Run the tests
        if: runner.os != 'Linux'
        run: |
          unset CI  # so that tests that need Redis or sshd skip
          python packaging/test.py

      - name: Build the wheel
        if: ${{ !cancelled() }}
        run: python -m pip wheel --no-deps --wheel-dir out .
      - name: Build the bundle
        if: ${{ !cancelled() }}
        run: |
          python packaging/bundle.py
          # An artifact keeps neither links nor modes.
          tar -czf "out/session-browser-$RUNNER_OS.tar.gz" -C dist .
      - name: Try the bundle
        if: ${{ !cancelled() }}
        run: |
          case "$RUNNER_OS" in
            Linux) xvfb-run -a python packaging/smoke.py dist/session-browser ;;
            macOS) "dist/Session Browser.app/Contents/MacOS/session-browser" --demo --screenshot out/demo.png ;;
            Windows) dist/session-browser/session-browser.exe --demo --screenshot out/demo.png ;;
          esac
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: session-browser-${{ runner.os }}
          path: out
