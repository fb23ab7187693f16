version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, usetesting]
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      - { path: _test\.go, linters: [bodyclose, unparam] }
  settings:
    misspell:
      ignore-rules: [collapsers]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/seawall-go/seawall]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
