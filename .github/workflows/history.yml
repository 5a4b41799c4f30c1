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
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          fetch-depth: 0
      - id: plan
        name: Share out the commits that have no results
        env:
          RANGE: ${{ inputs.range }}
          JOBS: ${{ inputs.jobs || 1 }}
        run: |
          shards=$(python3 .github/scripts/history.py plan --range="$RANGE" --jobs="$JOBS")
          echo "shards=$shards" >> "$GITHUB_OUTPUT"

  measure:
    name: measure ${{ matrix.shard.name }}
    needs: plan
    if: needs.plan.outputs.shards != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          fetch-depth: 0
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.11" # part of the environment's name: a change starts a new series
          cache: pip
      - run: make .venv/installed
      - id: measure
        name: Measure, stopping in time to keep what is done
        env:
          SHARD: ${{ toJSON(matrix.shard) }}
        run: |
          timeout --signal=INT 340m \
            .venv/bin/python .github/scripts/history.py measure "$SHARD" "$RUNNER_TEMP/shards"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard.name }}
          path: ${{ runner.temp }}/shards
          overwrite: true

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
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
          merge-multiple: true
      - id: store
        name: Merge the results into the data branch
        run: |
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          python3 .github/scripts/history.py store "$RUNNER_TEMP/shards"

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
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          ref: main # as it is now: pushes may have been measured during a long backfill
          fetch-depth: 0
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.11"
          cache: pip
      - id: restore
        run: python3 .github/scripts/history.py restore
      - run: make site
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: html
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
