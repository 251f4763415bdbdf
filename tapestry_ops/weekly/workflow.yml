# Written by `tapestry-ops init --github-actions`. docs/actions.md in tapestry-ops explains it.
name: Forecasts

on:
  # In UTC, and wide enough for both summer and winter time in New York.
  schedule:
@SCHEDULE@
  push:
    paths: [tapestry.toml, corrections.csv, "ensembles/**", "models/**", ".github/**"]
  workflow_dispatch:
    inputs:
      action:
        description: "submit approves the forecasts as last reviewed, and sends them"
        type: choice
        options: [run, submit, submit metadata, doctor]
        default: run

permissions:
  contents: write

concurrency: forecasts

defaults:
  run:
    shell: bash

env:
  GIT_AUTHOR_NAME: github-actions[bot]
  GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
  GIT_COMMITTER_NAME: github-actions[bot]
  GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com

jobs:
  forecasts:
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v5
        with:
          # The branch as it is now: a run that waited must see what the one before it saved.
          ref: ${{ github.ref_name }}

      - uses: actions/setup-python@v6
        with:
          python-version-file: .github/tapestry-ops/.python-version

      - name: Install
        env:
          UV_TORCH_BACKEND: cpu
        run: |
          python -m pip install --quiet uv
          python -m uv pip install --quiet --python python --compile-bytecode \
            --requirement .github/tapestry-ops/requirements.txt .github/tapestry-ops/*.whl

      # Only for speed. Nothing in cache/ is lost when GitHub drops it.
      - uses: actions/cache@v5
        with:
          path: cache
          key: hubs-${{ hashFiles('submissions/*/model-output/**') }}
          restore-keys: hubs-

      - name: Forecast and send
        # A fit that is cut short here keeps its finished members, and the next run goes on.
        timeout-minutes: 330
        env:
          ACTION: ${{ inputs.action }}
          GH_TOKEN: ${{ secrets.HUB_TOKEN }}
          TAPESTRY_ALERTS: ${{ secrets.TAPESTRY_ALERTS }}
          TAPESTRY_HEARTBEAT: ${{ secrets.TAPESTRY_HEARTBEAT }}
          TAPESTRY_FEEDS__TOKEN: ${{ secrets.TAPESTRY_FEEDS__TOKEN }}
          # git reaches the forks with that token, even if the settings give their ssh addresses.
          GIT_CONFIG_COUNT: 2
          GIT_CONFIG_KEY_0: credential.https://github.com.helper
          GIT_CONFIG_VALUE_0: "!gh auth git-credential"
          GIT_CONFIG_KEY_1: url.https://github.com/.insteadOf
          GIT_CONFIG_VALUE_1: "git@github.com:"
        run: |
          failed=0
          case "${ACTION:-}" in
            submit) tapestry-ops submit || failed=1 ;;
            "submit metadata") tapestry-ops submit --metadata || failed=1 ;;
            doctor) tapestry-ops doctor --send-alert || failed=1 ;;
          esac
          tapestry-ops run || failed=1
          if [ -n "${TAPESTRY_HEARTBEAT:-}" ]; then
            curl --silent --fail --max-time 10 --output /dev/null "$TAPESTRY_HEARTBEAT" || echo "::warning::No heartbeat"
          fi
          exit "$failed"

      - name: Save the archive, bundles and receipts
        if: always()
        run: |
          git add --all
          git diff --cached --quiet && exit
          git commit --quiet --message "Run of $(date -u '+%F %R') UTC"
          ours=$(git rev-parse HEAD)
          for _ in 1 2 3; do
            git push --quiet origin HEAD && exit
            git pull --quiet --rebase || git rebase --abort || sleep 20
          done
          git push --quiet origin "$ours:refs/heads/unsaved-$ours"
          echo "::error::This run's files clash with a newer commit. Merge the branch unsaved-$ours."
          exit 1

      - name: Fail if a deadline is near and a file is unsent
        if: always()
        run: |
          mkdir -p trials/review
          tapestry-ops status | sed 's/^/    /' >> "${GITHUB_STEP_SUMMARY:-/dev/stdout}"
          tapestry-ops status --json > trials/review/status.json
          python - <<'END'
          import json, pathlib, shutil, sys

          status = json.loads(pathlib.Path("trials/review/status.json").read_text())
          for hub in status["hubs"]:
              for model in (model for due in hub["rounds"] if due["is_open"] for model in due["models"]):
                  if page := model["review_page"]:
                      shutil.copy(page, f"trials/review/{hub['name']}-{pathlib.Path(page).name}")
          for alarm in status["alarms"]:
              print("::error::" + " ".join(alarm.split()))
          sys.exit(not status["ok"])
          END

      - name: Upload the review pages
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: review
          path: trials/review
          retention-days: 3
