apiVersion: v1
kind: Namespace
metadata:
  name: rollouts-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
