# The controller, serving the namespaces that have a label. Each still needs its RoleBinding.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: rollouts-controller}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --namespace-selector=rollouts.example.com/enabled=true
  - target: {kind: ConfigMap, name: rollouts-namespaces}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: rollouts-namespaces}
