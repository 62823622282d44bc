name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      # Fixes the versions of Open vSwitch and of Rust's lints.
      image: rust:1.95-bookworm
      # The tests make network namespaces, and leave orphans for init to reap.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          # scripts/check-releases takes each release's examples and tests from the history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      # Each of these needs a build of its own, so .ci/run leaves them out.
      - run: cargo test --manifest-path fuzz/Cargo.toml --target-dir target --tests
      - run: scripts/demo
      - run: cargo run -p flow-sync-benches --features rovs --bin peers -- --smoke

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test-packages

  minimum-rust:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
      - run: cargo check --workspace --locked
