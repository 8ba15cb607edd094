# A tenant's workload: kubectl apply -n team-a -k sample
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
  - rollout.yaml
