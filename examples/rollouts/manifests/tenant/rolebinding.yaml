apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollouts-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rollouts-controller
subjects:
  - kind: ServiceAccount
    name: rollouts-controller
    namespace: rollouts-system
