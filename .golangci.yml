version: "2"
linters:
  default: standard
  # Not unconvert: T(x*y) is what stops Go from fusing a product with a sum.
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - nolintlint
    - revive
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
