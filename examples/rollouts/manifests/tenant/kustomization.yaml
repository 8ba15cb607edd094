# Lets the controller into one namespace: kubectl apply -n team-a -k tenant
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rolebinding.yaml
