# Makes "rbacprobe convert" a post-renderer for Helm 4, which takes only plugins. rbacprobe must be on the PATH.
apiVersion: v1
type: postrenderer/v1
name: rbacprobe
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: rbacprobe
      args: [convert]
