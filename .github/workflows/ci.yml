name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # The minimum Rust version, as in Cargo.toml.
  RUST: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup default "$RUST"
      - run: cargo test --locked --all-features --no-fail-fast

  check:
    strategy:
      fail-fast: false
      matrix:
        script: [loom, sanitize, portable, package]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          # Cargo cannot take a git dependency from a shallow clone.
          fetch-depth: 0
      - run: rustup default "$RUST"
      - if: matrix.script == 'sanitize'
        run: rustup toolchain install nightly --profile minimal
      - run: .ci/${{ matrix.script }}
