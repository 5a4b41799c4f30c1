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
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/cache@v5
        with:
          path: .asv/objects
          key: objects-${{ github.sha }}
          restore-keys: objects-
      - uses: ./
        with:
          python-version: "3.11"
