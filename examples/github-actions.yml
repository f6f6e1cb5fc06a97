# Audits the model on each pull request. Copy it to .github/workflows/ in the repository that holds
# your graphward.toml, and set the repository variable GRAPHWARD_SOURCE to where you keep Graphward:
# a path in the checkout, such as ./vendor/graphward, or git+https://HOST/OWNER/REPOSITORY@COMMIT.
name: Audit the model

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install Graphward
        env:
          SOURCE: ${{ vars.GRAPHWARD_SOURCE }}
        # Graphward is not on PyPI, so a package of that name there is someone else's.
        run: |
          case "$SOURCE" in
            ./* | git+*) pip install "$SOURCE" ;;
            *) echo "Set GRAPHWARD_SOURCE to a ./path or a git+ URL." >&2; exit 1 ;;
          esac

      # Fetch the graph and the checkpoint here, if they are not in the repository.

      - name: Audit
        # Exits with 3 if a gate fails. With show_edges, the reports would name private edges.
        run: graphward audit --config graphward.toml --out "$RUNNER_TEMP/audit" --no-show-edges

      - name: Show the scorecard
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/audit/report.md" ]; then
            cat "$RUNNER_TEMP/audit/report.md" >> "$GITHUB_STEP_SUMMARY"
          fi

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: audit
          # Named one by one: the folder also holds exposed_edges.csv, which lists private edges.
          # Once a model is released, its summary.json is the next baseline.
          path: |
            ${{ runner.temp }}/audit/report.html
            ${{ runner.temp }}/audit/report.md
            ${{ runner.temp }}/audit/summary.json
            ${{ runner.temp }}/audit/junit.xml
