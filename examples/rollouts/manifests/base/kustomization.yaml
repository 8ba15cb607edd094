# The controller. It has no right outside its own namespace until a tenant binds it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rollouts-system
resources:
  - crd.yaml
  - namespace.yaml
  - rbac.yaml
  - configmap.yaml
  - deployment.yaml
