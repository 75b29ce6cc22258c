#!/usr/bin/env bash
# Installs the pinned STOMP clients and linters beside this script, unless they are there.
set -euo pipefail
cd "$(dirname "$0")"

for program in python3 node npm; do
  command -v "$program" >/dev/null || { echo "$program is missing; install Python 3 with venv, Node.js and npm" >&2; exit 1; }
done

# A copy of each list marks a finished installation of exactly that list.
if ! cmp -s requirements.txt .venv/installed; then
  python3 -m venv --clear .venv
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --requirement requirements.txt
  cp requirements.txt .venv/installed
fi
if ! cmp -s package-lock.json node_modules/.installed; then
  npm ci --no-audit --no-fund --loglevel error
  cp package-lock.json node_modules/.installed
fi
