name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Require the NEON kernels
        if: runner.arch == 'ARM64'
        shell: bash
        run: echo RPROP_PATHS=neon,generic >>"$GITHUB_ENV"
      - run: go run ./cmd/rprop demo
      - run: go test ./...
      - run: go run ./cmd/rprop bench
