# shellcheck shell=bash
# Sourced by the scripts beside it. Moves to the project's root and provides what they need from Debian.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Debian 12's default Boost is too old to have Boost.URL.
boost=
if grep -qs '^12\.' /etc/debian_version; then boost=1.81; fi

# shellcheck disable=SC2034  # Used by the scripts that source this file.
{
  BUILD_PACKAGES=(
    ccache cmake dpkg-dev file g++ ninja-build pkg-config protobuf-compiler rapidjson-dev
    libabsl-dev libcli11-dev libcpp-httplib-dev libcurl4-openssl-dev libprotobuf-dev libprotozero-dev libre2-dev
    libsnappy-dev libspdlog-dev libxxhash-dev libyaml-cpp-dev libzstd-dev nlohmann-json3-dev prometheus-cpp-dev
    "libboost$boost-dev" "libboost-url$boost-dev" libhwy-dev libisal-dev libnats-dev libssl-dev libutfcpp-dev
    zlib1g-dev
  )
  TESTBED_PACKAGES=(python3 python3-numpy python3-snappy python3-yaml)
  TEST_PACKAGES=(curl libbenchmark-dev libgmock-dev libgtest-dev openssl)
  SANITIZER_PACKAGES=(clang-19 libclang-rt-19-dev lld-19 llvm-19)
  LINT_PACKAGES=(black clang-format-19 clang-tidy-22 git mypy python3-typeshed shellcheck)
}

fail() {
  echo "error: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "there is no sudo here; run this as root, then try again: $*"
  fi
}

# install_packages NAME...: installs those that are missing.
install_packages() {
  command -v dpkg-query >/dev/null || fail "these scripts need Debian; elsewhere, install the like of: $*"
  local name missing=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing Debian packages: ${missing[*]}" >&2
  as_root apt-get -qq update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}"
}

# AddressSanitizer pads every local, so the deepest query that the parser allows outgrows the usual 8 MiB.
widen_stack() {
  ulimit -S -s 65536
}

# provide_server VARIABLE NAME [PACKAGE]: exports the path of the server NAME in VARIABLE, unless that is set.
# Installing a server's package would start it as a service, so one that is not on PATH is unpacked under build/.
provide_server() {
  local variable=$1 name=$2 folder=$PWD/build/servers/$2 program
  if [[ -n ${!variable:-} ]]; then
    program=$(command -v "${!variable}") || fail "$variable names '${!variable}', which is not a program"
  elif ! program=$(command -v "$name"); then
    [[ -d $folder ]] || unpack_package "${3:-$name}" "$folder"
    program=$(PATH=$folder/usr/bin:$folder/usr/sbin command -v "$name") || fail "$folder holds no $name; remove it"
  fi
  export "$variable=$(realpath --no-symlinks "$program")"
}

# unpack_package NAME FOLDER: the folder appears only once it is complete.
unpack_package() {
  local name=$1 folder=$2 partial=$2.partial
  echo "Downloading Debian's $name into ${folder#"$PWD"/} (not installing it)" >&2
  rm -rf "$partial"
  mkdir -p "$partial"
  if ! (cd "$partial" && apt-get -qq download "$name" 2>/dev/null); then
    as_root apt-get -qq update
    (cd "$partial" && apt-get -qq download "$name")
  fi
  dpkg-deb --extract "$partial"/*.deb "$partial"
  rm "$partial"/*.deb
  mv "$partial" "$folder"
}

is_prometheus_3() {
  [[ $("$1" --version 2>&1) == *"version 3."* ]]
}

# unpack_from_testing FOLDER NAME...: apt works on lists of its own, so the system's sources stay as they are.
unpack_from_testing() (
  local folder=$1 partial=$1.partial archive package
  echo "Downloading ${*:2} of Debian testing into ${folder#"$PWD"/} (not installing them)" >&2
  # shellcheck disable=SC2016  # apt fills in the field.
  archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep --max-count=1 '/debian/$')
  rm -rf "$partial"
  mkdir -p "$partial/apt/lists/partial" && cd "$partial/apt" || return
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive forky main" >sources.list
  printf '%s "%s";\n' Dir::Etc::SourceList "$PWD/sources.list" Dir::Etc::SourceParts /dev/null Dir::Cache "$PWD" \
    Dir::State::Lists "$PWD/lists" APT::Sandbox::User root >own.conf
  apt-get -qq -c own.conf update && apt-get -qq -c own.conf -t forky download "${@:2}" || return
  for package in *.deb; do dpkg-deb --extract "$package" "$partial" || return; done
  cd "$partial/.." && rm -r "$partial/apt" && mv "$partial" "$folder"
)

# Exports the path of Prometheus 3 in PROMETHEUS, unless that is set. Where none can be had, Prometheus 2 serves.
provide_prometheus() {
  local folder=$PWD/build/servers/prometheus-3
  if [[ -z ${PROMETHEUS:-} ]] && ! is_prometheus_3 prometheus; then
    if { [[ -d $folder ]] || unpack_from_testing "$folder" prometheus promtool; } &&
      is_prometheus_3 "$folder/usr/bin/prometheus"; then
      PROMETHEUS=$folder/usr/bin/prometheus
    else
      echo "warning: found no Prometheus 3 that runs here, so this system's version stands in" >&2
    fi
  fi
  provide_server PROMETHEUS prometheus
}

# fetch_from_conda_forge FOLDER PACKAGE: for what Debian lacks. Returns 1 if there is no way to get it.
fetch_from_conda_forge() {
  command -v micromamba >/dev/null || return 1
  echo "Downloading conda-forge's $2 into ${1#"$PWD"/}" >&2
  rm -rf "$1"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2"
}

# Exports the path of Helm in HELM, unless that is set. Returns 1 if there is no way to get it.
provide_helm() {
  local folder=$PWD/build/helm
  HELM=${HELM:-$(PATH=$PATH:$folder/bin command -v helm || true)}
  if [[ -z $HELM ]]; then
    fetch_from_conda_forge "$folder" kubernetes-helm || return 1
    HELM=$folder/bin/helm
  fi
  export HELM
}

# run_testbed MODULE [ARGUMENT...]: becomes that program of tools/testbed, once it has Prometheus and Sketchcar.
run_testbed() {
  install_packages "${BUILD_PACKAGES[@]}" "${TESTBED_PACKAGES[@]}"
  provide_prometheus
  [[ -n ${SKETCHCAR:-} ]] || scripts/build >&2
  # Debian's Python packages belong to Debian's interpreter, which need not be the first on PATH.
  PYTHONPATH=tools exec /usr/bin/python3 -m "testbed.$1" "${@:2}"
}
