#!/usr/bin/env bash
# Lints the Python and JavaScript clients.
set -euo pipefail
cd "$(dirname "$0")"

./install.sh
.venv/bin/python -m ruff check --no-cache python_client.py
.venv/bin/python -m ruff format --no-cache --diff python_client.py
node_modules/.bin/oxlint --deny-warnings --deny correctness --deny suspicious websocket_client.js
