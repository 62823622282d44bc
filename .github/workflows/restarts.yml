name: Restarts

# These take too long for every change.
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  restarts:
    strategy:
      fail-fast: false
      matrix:
        script: [test-kernel, test-neutron, test --test guard -- --ignored]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.95-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/${{ matrix.script }}
