#!/usr/bin/env bash
# Builds dist/: an archive for each platform, a .deb for each Linux one, and SHA256SUMS.
# Needs Go, tar and dpkg-deb. VERSION and PLATFORMS ("linux/amd64 darwin/arm64") may be set.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/arm64}
# A Debian version begins with a digit, and an untagged build sorts before any release.
if [[ $version =~ ^v?([0-9]+\..*)$ ]]; then deb_version=${BASH_REMATCH[1]}; else deb_version=0~$version; fi
deb_version=${deb_version//-/+}

if [[ $platforms == *linux/* ]] && ! command -v dpkg-deb >/dev/null; then
  echo "dpkg-deb is missing; install dpkg, or leave linux out of PLATFORMS" >&2
  exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

# build_deb BINARY ARCHITECTURE
build_deb() {
  local root=$work/deb-$2
  mkdir -p "$root"/{DEBIAN,usr/bin,usr/share/doc/skein,lib/systemd/system,etc/skein,etc/default}
  install -m 755 "$1" "$root/usr/bin/skein"
  install -m 644 deploy/systemd/skein.service "$root/lib/systemd/system/"
  install -m 644 deploy/systemd/skein.yaml "$root/etc/skein/"
  install -m 600 deploy/systemd/skein.default "$root/etc/default/skein"
  install -m 755 deploy/debian/{postinst,prerm} "$root/DEBIAN/"
  cp -R README.md docs deploy/monitoring "$root/usr/share/doc/skein/"
  printf '%s\n' /etc/skein/skein.yaml /etc/default/skein >"$root/DEBIAN/conffiles"
  cat >"$root/DEBIAN/control" <<CONTROL
Package: skein
Version: $deb_version
Architecture: $2
Maintainer: The Skein authors
Section: net
Priority: optional
Depends: passwd, procps
Installed-Size: $(du -sk "$root" | cut -f1)
Description: clustered message broker for applications written for ActiveMQ
CONTROL
  dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/skein_${deb_version}_$2.deb" >/dev/null
}

for platform in $platforms; do
  os=${platform%/*} arch=${platform#*/}
  name=skein-$version-$os-$arch
  echo "building $name"
  mkdir "$work/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -ldflags "-s -w -X main.version=$version" -o "$work/$name/skein" ./cmd/skein
  cp -R README.md docs deploy "$work/$name/"
  tar -C "$work" -czf "dist/$name.tar.gz" "$name"
  if [ "$os" = linux ]; then build_deb "$work/$name/skein" "$arch"; fi
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum -- skein*; else shasum -a 256 -- skein*; fi >SHA256SUMS
cat SHA256SUMS
