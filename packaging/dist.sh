#!/usr/bin/env bash
# Builds the release files. Run it through make dist, which sets the variables.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
: "${VERSION:?}" "${TARGETS:?}" "${EXECUTORS:?}" "${DIST:?}"
umask 022

fail() {
  printf 'make dist: %s\n' "$*" >&2
  exit 2
}

check_settings() {
  local target arch
  [[ $VERSION =~ ^[A-Za-z0-9][A-Za-z0-9.+-]*$ ]] || fail "VERSION is '$VERSION'; give one such as v1.2.0"
  for arch in $EXECUTORS; do
    [[ $arch == amd64 || $arch == arm64 ]] || fail "EXECUTORS names $arch; give amd64, arm64 or both"
  done
  for target in $TARGETS; do
    [[ $target =~ ^(linux|darwin)-(amd64|arm64)$ ]] ||
      fail "TARGETS names $target; choose from linux-amd64, linux-arm64, darwin-amd64 and darwin-arm64"
    [[ $target == darwin-* ]] || command -v dpkg-deb >/dev/null || fail "the .deb needs dpkg-deb: install dpkg"
  done
}

# package_version prints VERSION in a form that dpkg orders as the history does.
package_version() {
  local version=${VERSION#v} time
  if [[ $version =~ ^[0-9]+\.[0-9] ]]; then
    # 1.2.0-3-gabc follows 1.2.0, and 1.2.0-rc1 precedes it.
    sed -E 's/-([0-9]+)-g/+\1.g/; s/-dirty$/+dirty/; s/-/~/g' <<<"$version"
  else
    time=$(TZ=UTC git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S 2>/dev/null) || time=0
    echo "0.0.0+$time.${VERSION//-/.}"
  fi
}

# add_program FILE OS ARCH PACKAGE builds a program once, however many targets hold it.
add_program() {
  local built=$work/built/$2-$3/${4##*/}
  [[ -e $built ]] || GOOS=$2 GOARCH=$3 go_static build -o "$built" "$4"
  install -m 755 "$built" "$1"
}

go_static() {
  CGO_ENABLED=0 go "$1" -trimpath -ldflags "-s -w -X main.version=$VERSION" "${@:2}"
}

# add_programs DIR OS ARCH
add_programs() {
  local main=$3 arch
  # The plain name is for agents that name no architecture. A Mac's own says nothing about them.
  if [[ $2 == darwin ]]; then main=amd64; fi
  mkdir -p "$1"
  add_program "$1/tfmesos" "$2" "$3" ./framework/cmd/tfmesos
  ln -s tfmesos "$1/tfrun"
  add_program "$1/tfmesos-executor" linux "$main" ./executor/cmd/tfmesos-executor
  for arch in $EXECUTORS; do
    [[ $arch == "$main" ]] || add_program "$1/tfmesos-executor-$arch" linux "$arch" ./executor/cmd/tfmesos-executor
  done
}

make_completions() {
  local program=$work/tfmesos
  add_program "$program" "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" ./framework/cmd/tfmesos
  mkdir "$work/completions"
  "$program" completion bash >"$work/completions/tfmesos.bash"
  "$program" completion zsh >"$work/completions/_tfmesos"
  "$program" completion fish >"$work/completions/tfmesos.fish"
}

# add FILE PATH [MODE]
add() {
  mkdir -p "$(dirname "$2")"
  install -m "${3:-644}" "$1" "$2"
}

add_manual() {
  local file
  for file in README.md CHANGELOG.md docs/*.{md,png,svg,json} examples/*.json examples/*/*.{json,py} \
    examples/pipeline/{Makefile,*.{md,cfg,service,timer}}; do add "$file" "$1/$file"; done
}

# make_archive OS ARCH
make_archive() {
  local name=tfmesos_${version}_$1_$2
  add_programs "$work/$name" "$1" "$2"
  add_manual "$work/$name"
  add LICENSE "$work/$name/LICENSE"
  cp -R "$work/completions" "$work/$name"
  if [[ $1 == linux ]]; then
    add packaging/tfmesos.service "$work/$name/service/tfmesos.service"
    add packaging/tfmesos-agent.service "$work/$name/service/tfmesos-agent.service"
    add packaging/config.json "$work/$name/service/config.json"
  fi
  tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$work/out/$name.tar.gz" "$name"
}

# make_deb ARCH
make_deb() {
  local root=$work/deb-$1 script size
  add_programs "$root/usr/bin" linux "$1"
  add_manual "$root/usr/share/doc/tfmesos"
  add LICENSE "$root/usr/share/doc/tfmesos/copyright"
  add packaging/tfmesos.service "$root/lib/systemd/system/tfmesos.service"
  add packaging/tfmesos-agent.service "$root/lib/systemd/system/tfmesos-agent.service"
  add packaging/config.json "$root/etc/tfmesos/config.json"
  add "$work/completions/tfmesos.bash" "$root/usr/share/bash-completion/completions/tfmesos"
  add "$work/completions/_tfmesos" "$root/usr/share/zsh/vendor-completions/_tfmesos"
  add "$work/completions/tfmesos.fish" "$root/usr/share/fish/vendor_completions.d/tfmesos.fish"

  size=$(du -sk "$root" | cut -f1)
  for script in postinst prerm postrm; do add "packaging/deb/$script" "$root/DEBIAN/$script" 755; done
  echo /etc/tfmesos/config.json >"$root/DEBIAN/conffiles"
  sed "s/@VERSION@/$version/; s/@ARCH@/$1/; s/@SIZE@/$size/" packaging/deb/control >"$root/DEBIAN/control"
  # Every dpkg reads gzip.
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/tfmesos_${version}_$1.deb" >/dev/null
}

# publish replaces an earlier build's files, so that a pattern matches one version.
publish() {
  local sha256=(sha256sum) file
  command -v sha256sum >/dev/null || sha256=(shasum -a 256)
  (cd "$work/out" && "${sha256[@]}" tfmesos_* >SHA256SUMS)
  mkdir -p "$DIST"
  rm -f "$DIST"/tfmesos_*.deb "$DIST"/tfmesos_*.tar.gz
  for file in "$work"/out/*; do
    mv "$file" "$DIST"
    echo "$DIST/${file##*/}"
  done
}

check_settings
version=$(package_version)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"

make_completions
for target in $TARGETS; do
  make_archive "${target%-*}" "${target#*-}"
  if [[ $target == linux-* ]]; then make_deb "${target#*-}"; fi
done
publish
