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
    steps:
      # HEAD is the pull request merged into its target, and HEAD~1 is that target.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: make .venv/installed
      - id: compare
        name: Time the target and the merge in alternation
        run: |
          status=0
          .venv/bin/python -m kernelwatch compare HEAD~1 HEAD --markdown "$RUNNER_TEMP/report.md" || status=$?
          if [ -f "$RUNNER_TEMP/report.md" ]; then
            cat "$RUNNER_TEMP/report.md"
          else
            echo "Nothing was compared; the log says why."
          fi >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
