name: kernelwatch
description: Times a pull request and its base in alternation, and says what got slower and why. It can also keep a history.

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
    description: K/N, for the Kth of N shares of the cases, or of a history's commits.
    default: ""
  join:
    description: With true, nothing is measured, and the shards of this run are joined into one result.
    default: "false"
  arguments:
    description: Further options for `kernelwatch compare` or `run`, quoted as for a shell. Nothing in them is expanded.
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
    description: For the comment, the data branch, and fetching a commit that the checkout lacks.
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
  history:
    description: Some of measure, store and publish, to keep a history in place of a comparison.
    default: ""
  range:
    description: The commits that a history is to measure, as OLD..NEW. By default the newest that have no results.
    default: ""
  branch:
    description: The data branch, which holds a history's results and nothing else.
    default: benchmark-results
  minutes:
    description: After these, a history's measuring stops, and what is done is kept.
    default: "340"
  pages:
    description: With false, a history's site is written but not deployed to GitHub Pages.
    default: "true"

outputs:
  status:
    description: The exit status of `kernelwatch compare` or `run`.
    value: ${{ steps.compare.outputs.status || steps.measure.outputs.status }}
  json:
    description: The file that holds the result as JSON.
    value: ${{ steps.plan.outputs.json }}
  markdown:
    description: The file that holds the table.
    value: ${{ steps.plan.outputs.markdown }}
  site:
    description: The folder that holds a history's site.
    value: ${{ steps.plan.outputs.site }}
  url:
    description: Where that site was deployed.
    value: ${{ steps.deploy.outputs.page_url }}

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
      if: inputs.cache == 'true' && steps.plan.outputs.needs-tool == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.tool }}
        key: ${{ steps.plan.outputs.tool-key }}
    - if: steps.plan.outputs.needs-tool == 'true'
      name: Install kernelwatch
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
    - if: inputs.cache == 'true' && steps.plan.outputs.needs-tool == 'true' && steps.tool.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.tool }}
        key: ${{ steps.plan.outputs.tool-key }}

    - if: inputs.join != 'true' && steps.plan.outputs.needs-tool == 'true'
      name: Find the commits
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
        FETCH_TOKEN: ${{ inputs.token }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" fetch'
    - id: locate
      if: steps.plan.outputs.builds == 'true'
      name: Find the environments
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" locate'
    - id: builds
      if: inputs.cache == 'true' && steps.plan.outputs.builds == 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.locate.outputs.builds }}
        key: ${{ steps.locate.outputs.key }}
        restore-keys: ${{ steps.locate.outputs.key-prefix }}
    - if: steps.plan.outputs.downloads != ''
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.plan.outputs.downloads }}
        path: ${{ steps.plan.outputs.shards }}
        merge-multiple: true

    - id: compare
      if: steps.plan.outputs.compares == 'true'
      name: Compare
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" compare'
    - id: measure
      if: steps.plan.outputs.measure == 'true'
      name: Measure the commits
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" measure'
    - if: >-
        inputs.cache == 'true' && steps.plan.outputs.builds == 'true' && steps.builds.outputs.cache-hit != 'true'
        && steps.compare.outputs.status != '2' && steps.measure.outputs.status != '2'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.locate.outputs.builds }}
        key: ${{ steps.locate.outputs.key }}
    - id: upload
      if: steps.plan.outputs.compares == 'true' || steps.plan.outputs.measure == 'true'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ steps.plan.outputs.result }}
        overwrite: true

    - if: steps.plan.outputs.store == 'true'
      name: Merge the results into the data branch
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        PYTHON: ${{ steps.python.outputs.python-path || 'python3' }}
        FETCH_TOKEN: ${{ inputs.token }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/scripts/action.py" store'
    - if: steps.plan.outputs.publish == 'true'
      name: Write the site
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" publish'
    - if: steps.plan.outputs.publish == 'true' && inputs.pages == 'true'
      uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
      with:
        path: ${{ steps.plan.outputs.site }}
    - id: deploy
      if: steps.plan.outputs.publish == 'true' && inputs.pages == 'true'
      uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
      with:
        token: ${{ inputs.token }}
    - if: steps.plan.outputs.measure == 'true' && steps.measure.outputs.status != '0'
      name: Fail for what could not be measured
      shell: bash
      env:
        STATUS: ${{ steps.measure.outputs.status }}
      run: exit "$STATUS"

    - if: steps.plan.outputs.compares == 'true'
      name: Report
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.libraries.outputs.path }}
        PLAN: ${{ steps.plan.outputs.plan }}
        TOOL: ${{ steps.plan.outputs.tool }}
        STATUS: ${{ steps.compare.outputs.status }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        TOKEN: ${{ inputs.comment == 'true' && inputs.token || '' }}
      run: '"$TOOL/bin/python" "$GITHUB_ACTION_PATH/.github/scripts/action.py" report'
