#!/usr/bin/env bash
# Validates deploy/ with the tools that will read it. With no argument it runs every check:
#   deploy/check.sh [compose] [kubernetes] [systemd] [monitoring] [image]
# On Debian: apt-get install docker-compose systemd prometheus buildah. The image check needs root.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

need() {
  command -v "$1" >/dev/null || { echo "$1 is missing; on Debian it is in the package $2" >&2; exit 1; }
}

check_compose() {
  local compose=(docker compose)
  "${compose[@]}" version >/dev/null 2>&1 || { need docker-compose docker-compose; compose=(docker-compose); }
  for file in three-nodes pair-with-witness two-sites; do
    SKEIN_PASSWORD=unused "${compose[@]}" -f "deploy/compose/$file.yaml" config --quiet
  done
}

check_kubernetes() {
  go test -C e2e/kubernetes -count 1 ./...
}

check_systemd() {
  need systemd-analyze systemd
  # verify insists that the program exists, and exits with 0 after a mere warning.
  sed "s|/usr/bin/skein|$(type -P true)|" deploy/systemd/skein.service >"$work/skein.service"
  if { systemd-analyze verify "$work/skein.service" 2>&1 || echo "skein.service: failed"; } | grep skein.service; then return 1; fi
  systemd-analyze security --offline=true --threshold=20 "$work/skein.service" | tail -n 1
}

check_monitoring() {
  need promtool prometheus
  need python3 python3
  promtool check rules deploy/monitoring/alerts.yaml
  promtool test rules deploy/monitoring/alerts_test.yaml
  # The dashboard's queries are parsed as recording rules.
  python3 - >"$work/dashboard.yaml" <<'PYTHON'
import json
panels = json.load(open("deploy/monitoring/dashboard.json"))["panels"]
rules = [{"record": f"panel{p['id']}{t['refId']}", "expr": t["expr"]} for p in panels for t in p["targets"]]
print(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
PYTHON
  promtool check rules "$work/dashboard.yaml"
}

check_image() {
  need buildah buildah
  need unshare util-linux
  need ip iproute2
  make build
  # The image listens on every address, so it runs in a network namespace that has only loopback.
  work=$work unshare --net bash -euo pipefail -c "$(declare -f run_image); run_image"
}

run_image() {
  local buildah=(buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run")
  export BUILDAH_ISOLATION=chroot
  chmod 755 "$work"
  ip link set lo up
  "${buildah[@]}" build --quiet --format docker --ignorefile deploy/image/Dockerfile.dockerignore -f deploy/image/Dockerfile -t skein .
  local broker tools
  broker=$("${buildah[@]}" from --pull-never skein)
  tools=$("${buildah[@]}" from --pull-never skein)
  skein() { "${buildah[@]}" run --env SKEIN_PASSWORD=for-this-check "$tools" /usr/bin/skein "$@"; }
  "${buildah[@]}" run --env SKEIN_PASSWORD=for-this-check "$broker" /usr/bin/skein run >"$work/image.log" 2>&1 &
  trap 'failed=$?; kill $!; wait; [ $failed = 0 ] || cat "$work/image.log"' EXIT
  for _ in $(seq 60); do skein health --ready 2>/dev/null && break || sleep 1; done
  skein health
  skein send IMAGE 'through the image'
  skein receive IMAGE --count 1 | grep 'through the image'
}

[ $# -gt 0 ] || set -- compose kubernetes systemd monitoring image
for check; do
  declare -F "check_$check" >/dev/null || { echo "there is no check called $check" >&2; exit 2; }
  echo "== $check"
  "check_$check"
done
