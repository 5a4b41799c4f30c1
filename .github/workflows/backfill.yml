name: Backfill

on:
  workflow_dispatch:
    inputs:
      range:
        description: Commits of main to measure, as OLD..NEW; those that have results are passed over
        default: HEAD~20..HEAD
        required: true
      jobs:
        description: How many jobs share them
        default: "4"
        required: true

jobs:
  history:
    uses: ./.github/workflows/history.yml
    with:
      range: ${{ inputs.range }}
      jobs: ${{ inputs.jobs }}
    permissions:
      contents: write
      pages: write
      id-token: write
