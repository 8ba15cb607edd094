version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error]
    # Imports run one way: namespaces, then rbacprobe, then informers.
    depguard:
      rules:
        namespaces:
          files: ["**/namespaces/*.go", "!$test"]
          deny:
            - pkg: github.com/nsinformer/nsinformer/rbacprobe
            - pkg: github.com/nsinformer/nsinformer/informers
        rbacprobe:
          files: ["**/rbacprobe/**", "!$test"]
          deny:
            - pkg: github.com/nsinformer/nsinformer/informers
        internal:
          files: ["**/internal/**", "!**/internal/dev/bench/**", "!$test"]
          deny:
            - pkg: github.com/nsinformer/nsinformer/informers
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nsinformer/nsinformer]
