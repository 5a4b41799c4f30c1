name: kernelwatch
description: Times a pull request and its base in alternation, and says what got slower and why.

inputs:
  pytest:
    description: The path of tests with the `benchmark` fixture or mark. Without it or `config`, the suite is found.
    default: ""
  config:
    description: asv's configuration file.
    default: ""
  working-directory:
    description: The folder that paths are relative to.
    default: "."
  base:
    description: The commit to compare against. By default the pull request's target, or what a push replaced.
    default: ""
  head:
    description: The commit to judge.
    default: HEAD
  bench:
    description: Regular expressions that pick cases, one a line.
    default: ""
  threshold:
    description: The smallest change that counts, as a fraction.
    default: ""
  budget:
    description: Seconds for measuring.
    default: ""
  shard:
    description: K/N, for the Kth of N shares of the cases.
    default: ""
  join:
    description: With true, nothing is measured, and the shards of this run are joined into one result.
    default: "false"
  arguments:
    description: Further options for `kernelwatch compare`, quoted as for a shell. Nothing in them is expanded.
    default: ""
  fail-on:
    description: Which of memory, import and first-call also count as regressions, with commas between them.
    default: ""
  fail-on-regression:
    description: With false, a regression is reported and the step passes.
    default: "true"
  comment:
    description: With true, one comment on the pull request is kept up to date, where the token allows it.
    default: "false"
  token:
    description: For the comment, and for fetching a commit that the checkout lacks.
    default: ${{ github.token }}
  name:
    description: Tells apart the artifacts and comments of several comparisons in one run.
    default: benchmarks
  python-version:
    description: The Python for the tool, 3.11 or newer. By default the job's own `python3`.
    default: ""
  cache:
    description: With false, neither the tool nor environments and builds are cached.
    default: "true"

outputs:
  status:
    description: The exit status of `kernelwatch compare`.
    value: ${{ steps.compare.outputs.status }}
  json:
    description: The file that holds the result as JSON.
    value: ${{ steps.plan.outputs.json }}
  markdown:
    description: The file that holds the table.
    value: ${{ steps.plan.outputs.markdown }}

# Inputs reach the scripts as variables, and never as part of a command.
runs:
  using: composite
  steps:
    - id: python
      if: inputs.python-version != ''
      uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    # Outside GitHub's own runners, that Python finds its library only by this variable.
    - id: libraries
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        path="${PYTHON:+${PYTHON%/bin/*}/lib}${PYTHON:+${LD_LIBRARY_PATH:+:}}${LD_LIBRARY_PATH:-}"
        printf 'path<<END\n%s\nEND\n' "$path" >>"$GITHUB_OUTPUT"
    - id: plan
      name: Read the inputs
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        INPUTS: ${{ toJSON(inputs) }}
        PYTHON: ${{ steps.python.outputs.python-path || 'python3' }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/scripts/action.py" plan'
    - if: steps.plan.outputs.needs-checkout == 'true'
      uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
      with:
        fetch-depth: 0
        persist-credentials: false

    - id: tool
      if: inputs.cache == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.tool }}
        key: ${{ steps.plan.outputs.tool-key }}
    - name: Install kernelwatch
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PYTHON: ${{ steps.python.outputs.python-path || 'python3' }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: |
        if [ ! -x "$TOOL/bin/kernelwatch" ]; then
          "$PYTHON" -m venv --clear "$TOOL"
          "$TOOL/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH/tool"
        fi
    - if: inputs.cache == 'true' && steps.tool.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.tool }}
        key: ${{ steps.plan.outputs.tool-key }}

    - if: inputs.join != 'true'
      name: Find the commits
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
        FETCH_TOKEN: ${{ inputs.token }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" fetch'
    - id: locate
      if: inputs.join != 'true'
      name: Find the environments
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" locate'
    - id: builds
      if: inputs.cache == 'true' && inputs.join != 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.locate.outputs.builds }}
        key: ${{ steps.locate.outputs.key }}
        restore-keys: ${{ steps.locate.outputs.key-prefix }}
    - if: inputs.join == 'true'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.plan.outputs.artifact }}.shard-*
        path: ${{ steps.plan.outputs.shards }}
        merge-multiple: true

    - id: compare
      name: Compare
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" compare'
    - if: >-
        inputs.cache == 'true' && inputs.join != 'true' && steps.builds.outputs.cache-hit != 'true'
        && steps.compare.outputs.status != '2'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.locate.outputs.builds }}
        key: ${{ steps.locate.outputs.key }}
    - id: upload
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.result }}
        overwrite: true

    - name: Report
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
        STATUS: ${{ steps.compare.outputs.status }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        TOKEN: ${{ inputs.comment == 'true' && inputs.token || '' }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" report'
