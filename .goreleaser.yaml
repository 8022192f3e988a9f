# The archives and Debian packages of a release. See docs/contributing/releasing.md.
version: 2
project_name: reel

before:
  hooks:
    - mkdir -p completions
    - sh -c 'go run ./cmd/reel completion bash > completions/reel.bash'
    - sh -c 'go run ./cmd/reel completion zsh > completions/_reel'
    - sh -c 'go run ./cmd/reel completion fish > completions/reel.fish'
    - sh -c 'go run ./cmd/reel completion powershell > completions/reel.ps1'

builds:
  - main: ./cmd/reel
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # REEL_QUICK_BUILD is for scripts/check-install, and never for a release. This
    # machine's target then shares the tests' build cache, and the others are not optimised.
    flags:
      - >-
        {{- if not (isEnvSet "REEL_QUICK_BUILD") }}-trimpath
        {{- else if or (ne .Os .Runtime.Goos) (ne .Arch .Runtime.Goarch) }}-gcflags=all=-N -l -B -dwarf=false
        {{- end }}
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    wrap_in_directory: true
    files: [README.md, completions, deploy, docs, examples]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The reel project
    homepage: https://github.com/reel/reel
    section: database
    description: |-
      Move records between databases, Kafka and files, in steps that you can rewind
      reel writes each step down in a SQL ledger, so a bad stretch can be found,
      taken back and processed again.
    recommends: [ca-certificates]
    contents:
      - {src: deploy/reel@.service, dst: /usr/lib/systemd/system/reel@.service}
      - {dst: /etc/reel, type: dir}
      - {src: completions/reel.bash, dst: /usr/share/bash-completion/completions/reel}
      - {src: completions/_reel, dst: /usr/share/zsh/vendor-completions/_reel}
      - {src: completions/reel.fish, dst: /usr/share/fish/vendor_completions.d/reel.fish}
      - {src: docs/reel.schema.json, dst: /usr/share/reel/reel.schema.json}
      - {src: README.md, dst: /usr/share/doc/reel/README.md}
      - {src: deploy, dst: /usr/share/doc/reel/deploy, type: tree}
      - {src: docs, dst: /usr/share/doc/reel/docs, type: tree}
      - {src: examples, dst: /usr/share/doc/reel/examples, type: tree}

checksum:
  name_template: checksums.txt

# The files are left in dist/, and nothing is uploaded.
release:
  disable: true
changelog:
  disable: true
