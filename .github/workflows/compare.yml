name: Compare

# This builds and runs the pull request's code, so it gets a read-only token and no secrets.
on: pull_request

permissions:
  contents: read

concurrency:
  group: compare-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      KERNELS_OBJECT_CACHE: ${{ github.workspace }}/.asv/objects
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .asv/objects
          key: objects-${{ github.sha }}
          restore-keys: objects-
      - uses: ./
        with:
          python-version: "3.11"
