name: History

on:
  push:
    branches: [main]
  workflow_call:
    inputs:
      range:
        type: string
        required: true
      jobs:
        type: string
        required: true

permissions:
  contents: read

# Of several waiting pushes only the newest runs; it measures the commits of the others too.
concurrency:
  group: history-${{ inputs.range || 'new' }}

env:
  KERNELWATCH_MACHINE: github-ubuntu # each kind of CPU gets a history of its own, under this name and its own

jobs:
  plan:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - id: plan
        env:
          JOBS: ${{ inputs.jobs || 1 }}
        run: |
          numbers=$(seq -s, 1 "$JOBS")
          echo "jobs=[$numbers]" >> "$GITHUB_OUTPUT"

  measure:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: grid
        run: echo "cases=$(grep . benchmarks/light_grid.txt | paste -s -d '|' -)" >> "$GITHUB_OUTPUT"
      - uses: ./
        with:
          history: measure
          range: ${{ inputs.range }}
          shard: ${{ matrix.job }}/${{ strategy.job-total }}
          bench: ${{ steps.grid.outputs.cases }}
          python-version: "3.11" # part of the environment's name: a change starts a new series

  # The only job that may push. It builds and installs nothing.
  store:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
      - uses: ./
        with:
          history: store

  publish:
    needs: store
    if: ${{ !cancelled() && needs.store.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.site.outputs.url }}
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          ref: main # as it is now: pushes may have been measured during a long backfill
          fetch-depth: 0
          persist-credentials: false
      - id: site
        uses: ./
        with:
          history: publish
          head: main
          python-version: "3.11"
