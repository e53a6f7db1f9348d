#!/usr/bin/env bash
# Runs one fuzzer for so many seconds. `./dev fuzz` runs this in the checkout's root.
set -euo pipefail

readonly target=$1 seconds=$2 work=build/fuzz
export PYTHONPATH=tests
case "$target" in
  decoder)
    packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    CC=clang CXX=clang++ cmake -S . -B "$work" -GNinja -DXFERTRACE_TESTS=ON --log-level=WARNING \
      -DCMAKE_PREFIX_PATH="$packages"
    cmake --build "$work" --target decoder_fuzzer
    # Each input makes dozens of files.
    export TMPDIR=/dev/shm
    fuzzer=("$work/bin/decoder_fuzzer" -max_len=8192)
    ;;
  parser) fuzzer=(.venv/bin/python tests/fuzz/parser_fuzzer.py -max_len=512 -dict=tests/fuzz/parser.dict) ;;
  *)
    echo "dev: the fuzzers are 'decoder' and 'parser'" >&2
    exit 2
    ;;
esac
.venv/bin/python -m fuzz.seeds "$target" "$work/corpus/$target"
mkdir -p "tests/fuzz/regressions/$target"
exec "${fuzzer[@]}" -max_total_time="$seconds" -timeout=10 -print_final_stats=1 \
  -artifact_prefix="tests/fuzz/regressions/$target/" "$work/corpus/$target"
