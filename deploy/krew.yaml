# `cargo xtask dist` fills in the words between @ signs, and writes dist/proxytrace.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: proxytrace
spec:
  version: v@VERSION@
  shortDescription: Find which process misuses the HTTP proxy, and why
  description: |
    Watches what the processes on each node dial, sets that beside their own
    proxy variables, and names the file and line to change.
  caveats: |
    It starts a privileged pod with hostPID on each chosen node, and removes it
    afterwards. Import the proxytrace image on the nodes, or pass --image.
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: @URL@/kubectl-proxytrace-amd64.tar.gz
      sha256: "@SHA256-amd64@"
      bin: kubectl-proxytrace
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: @URL@/kubectl-proxytrace-arm64.tar.gz
      sha256: "@SHA256-arm64@"
      bin: kubectl-proxytrace
