# Runs "rbacprobe bind --watch" for a controller whose service account and ClusterRole are called my-controller,
# in the namespace my-controller-system. Copy this folder, replace those names, and set the image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
images:
  - name: rbacprobe
    newName: rbacprobe
    newTag: dev
