#!/usr/bin/env bash
# Runs each xfertrace command once, in the current folder, with the xfertrace and python on PATH.
# The argument is a build of examples/heat_opencl.cpp or examples/heat.cu.
set -euo pipefail
readonly program=$1

expect() {
  local text=$1 output
  shift
  if ! output=$("$@" 2>&1) || [[ $output != *"$text"* ]]; then
    printf '%s\n\n`%s` failed, or did not print "%s"\n' "$output" "$*" "$text" >&2
    exit 1
  fi
}

xfertrace --version
expect "traced a test copy" xfertrace doctor
expect "xfertrace report" env LD_PRELOAD="$(xfertrace lib)" XFERTRACE_OUTPUT=bare "$program"
expect plate.conductivity xfertrace report bare
expect variable=plate.conductivity xfertrace run --check --notify 2 -o run -- "$program"
expect plate.conductivity python -m xfertrace run -o module -- "$program"
expect plate.conductivity python -c 'import xfertrace; print(xfertrace.open("module").report)'
expect plate.conductivity xfertrace query run 'SELECT name FROM arrays'
xfertrace export run --format perfetto -o run.pftrace
xfertrace view run -o page.html
expect main.js cat page.html
expect "has ended" xfertrace top run --iterations 1
expect "no window" xfertrace run --capture manual -o armed -- "$program"
expect passed: xfertrace diff bare run --fail-over 0
