#!/usr/bin/env bash
# Makes the sdist, and from it a wheel for glibc 2.28, and tries both. Only then do they go to dist/.
# `./dev release` runs this in the checkout's root.
set -euo pipefail

readonly GLIBC=2.28
readonly PLATFORM=manylinux_${GLIBC/./_}_x86_64
# The tests that also run on the old glibc. They need only the stand-in driver and
# OLD_GLIBC_TARGETS.
readonly OLD_GLIBC_TESTS=(
  tests/recorder/test_{cuda,death,lifetime,write_failures}.py tests/format/test_stored_traces.py
)
# These tests of recorder/test_loading.py run there too, because the old glibc has dlsym and dlerror
# in libdl, where they work differently.
readonly OLD_LINKER_TESTS='rtld_ or look_ups or runpath or of_its_name or linked_to or a_probe'
readonly OLD_GLIBC_TARGETS=(
  cuda cupti nvidia-ml disk children cuda_scenarios deaths driver_forms driver_forms_linked lifetimes
  plugin_host
)
# An isolated build would put NVIDIA's headers at a new path each time, which defeats ccache.
# Without isolation, CMake fetches the same headers itself.
readonly UNISOLATED=(--no-isolation --skip-dependency-check)

# The release is built outside the checkout, so that it cannot find a file there by accident. The
# paths are the same in each run, so that ccache can serve the next one. Only the two conda
# environments are kept between runs.
readonly home=${XDG_CACHE_HOME:-$HOME/.cache}/xfertrace-release
readonly tools=$home/tools oldest_python=$home/python work=$home/work
readonly bin=$PWD/.venv/bin sources=$work/sources
readonly sysroot=$tools/x86_64-conda-linux-gnu/sysroot

say() { echo "release: [${SECONDS} s] $*" >&2; }

fail() {
  say "$@"
  exit 1
}

start_afresh() {
  mkdir -p "$home"
  exec 9>"$home/lock"
  flock --nonblock 9 || fail "another release is being made in $home"
  rm -rf "$work"
  mkdir -p "$work/tmp"
  export TMPDIR=$work/tmp
  if command -v ccache >/dev/null; then
    export CMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$work
  fi
}

# Creates a conda environment, unless it exists with the same packages. The arguments are its folder
# and then the packages.
conda_environment() {
  [[ -f $1/asked && $(<"$1/asked") == "$*" ]] && return
  rm -rf "$1"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
  echo "$*" >"$1/asked"
}

make_sdist() {
  "$bin/python" -m build --quiet --sdist "${UNISOLATED[@]}" --outdir "$work/dist" .
  mkdir "$sources"
  tar -xf "$work"/dist/*.tar.gz -C "$sources" --strip-components 1
}

install_tools() {
  # The versions to ship are read from NOTICE.md, so that the wheel and the notices cannot disagree.
  local shipped
  mapfile -t shipped < <(grep -oP '`\K\w+=[0-9.]+(?=`)' NOTICE.md)
  conda_environment "$tools" "${shipped[@]}" "sysroot_linux-64=$GLIBC" gxx_linux-64=14 \
    bubblewrap gtest ocl-icd patchelf
  # This compiler would write its own folder into each library's search path.
  sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs
  # These packages are only headers and do not depend on glibc, so the system's copies can be used.
  cp -r /usr/include/{CL,protozero,xxhash.h} "$tools/include"
}

for_old_glibc() {
  CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++ \
    CMAKE_PREFIX_PATH=$tools "$@"
}

make_wheel() {
  LDFLAGS="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL" for_old_glibc \
    "$bin/python" -m build --quiet --wheel "${UNISOLATED[@]}" --outdir "$work/unrepaired" \
    "$sources" -Cbuild-dir=build-wheel -Ccmake.define.XFERTRACE_USE_TOOLKIT=OFF
  PATH=$tools/bin:$PATH "$bin/auditwheel" repair --plat "$PLATFORM" --only-plat \
    --ldpaths "$tools/lib" --wheel-dir "$work/dist" "$work"/unrepaired/*.whl
}

inspect_wheel() {
  local unpacked=$work/unpacked library name foreign
  "$bin/python" -m zipfile --extract "$work"/dist/*.whl "$unpacked"
  for library in "$unpacked"/xfertrace/lib/{libxfertrace{,_check,_launcher}.so,signal-witness} \
    "$unpacked"/*.data/scripts/xfertrace; do
    foreign=$(readelf --dynamic "$library" | awk '/NEEDED|RPATH|RUNPATH/ &&
      !/\[(libc|libdl|libm|libpthread|librt|ld-linux-x86-64)\.so/')
    [[ -z $foreign ]] || fail "${library##*/} must need glibc alone, but has: $foreign"
  done
  for library in "$unpacked"/xfertrace.libs/*; do
    name=${library##*/}
    grep -qF "\`${name%%-*}\`" NOTICE.md || fail "the wheel ships $name, which NOTICE.md lacks"
  done
  for name in LICENSE NOTICE.md licenses/*; do
    cmp "$name" "$unpacked"/*.dist-info/licenses/"$name"
  done
}

# Installs the file into a new environment, and traces the OpenCL example on PoCL.
try_here() (
  cd "$(mktemp -d -p "$work")"
  "$bin/python" -m venv venv
  venv/bin/pip install --quiet --disable-pip-version-check --no-compile "$1" -Cbuild-dir=build
  PATH=$PWD/venv/bin:$PATH "$sources/tools/try_commands.sh" "$work/heat_opencl"
)

# Runs a command where the only C library is the old one, and the only Python is the oldest.
on_old_glibc() {
  "$tools/bin/bwrap" --ro-bind "$sysroot/lib64" /lib64 --symlink "$oldest_python/bin" /bin \
    --proc /proc --dev /dev --tmpfs /tmp --ro-bind "$oldest_python" "$oldest_python" \
    --bind "$work" "$work" --chdir "$sources" \
    --clearenv --setenv PATH "$work/old/bin:/bin" --setenv HOME /tmp "$@"
}

try_on_old_glibc() {
  local minor found platforms=(--platform manylinux2014_x86_64)
  for minor in $(seq 17 "${GLIBC#2.}"); do platforms+=(--platform "manylinux_2_${minor}_x86_64"); done
  conda_environment "$oldest_python" python=3.10 pip libstdcxx bash coreutils libprotobuf
  ln -sf bash "$oldest_python/bin/sh"
  local wanted=("$work"/dist/*.whl pytest protobuf xxhash)
  "$oldest_python/bin/pip" download --quiet --only-binary :all: "${platforms[@]}" \
    --dest "$work/wheels" "${wanted[@]}"
  # The stand-in driver is built with the newest CUDA headers.
  "$oldest_python/bin/pip" install --quiet --no-deps --target "$work/newest" nvidia-cuda-runtime
  LDFLAGS="-Wl,-rpath,$oldest_python/lib" for_old_glibc \
    cmake -S "$sources" -B "$sources/build" -GNinja -DXFERTRACE_TESTS=ON \
    -DCMAKE_PREFIX_PATH="$work/newest" >/dev/null
  cmake --build "$sources/build" --target "${OLD_GLIBC_TARGETS[@]}" -- --quiet

  found=$(on_old_glibc python -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))')
  [[ $found == "glibc $GLIBC" ]] || fail "the tests would run on $found"
  on_old_glibc python -m venv "$work/old"
  on_old_glibc pip install --quiet --no-compile --no-index --find-links "$work/wheels" "${wanted[@]}"
  # Some tests compile their own libraries.
  printf '#!/bin/sh\nexec "%s" "$@" -ldl\n' "$tools/bin/x86_64-conda-linux-gnu-gcc" >"$work/old/bin/gcc"
  chmod +x "$work/old/bin/gcc"
  local pytest=(on_old_glibc --ro-bind "$tools" "$tools" pytest --quiet --tb=short)
  # That environment has no OpenCL driver. The other excluded test raises its signal from a hook on
  # fstat, which glibc exports only from version 2.33.
  "${pytest[@]}" "${OLD_GLIBC_TESTS[@]}" -k 'not (opencl or a_signal_handler_may_exit)'
  "${pytest[@]}" tests/recorder/test_loading.py -k "$OLD_LINKER_TESTS"
  "${pytest[@]}" tests/cli/test_run_is_invisible.py -k a_signal_to
}

command -v micromamba >/dev/null || fail "micromamba is needed, for conda-forge's compilers"
start_afresh
say "making the sdist, in $work"
make_sdist
say "making the wheel, for glibc $GLIBC"
install_tools
make_wheel
inspect_wheel
g++ -g -O2 -std=c++20 -DCL_TARGET_OPENCL_VERSION=120 "$sources/examples/heat_opencl.cpp" -lOpenCL \
  -o "$work/heat_opencl"
say "trying the wheel"
try_here "$work"/dist/*.whl
say "trying the wheel on glibc $GLIBC"
try_on_old_glibc
say "trying the sdist"
try_here "$work"/dist/*.tar.gz
mkdir -p dist
cp -v "$work"/dist/* dist/
rm -rf "$work"
say "done"
