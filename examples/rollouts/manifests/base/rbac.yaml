apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollouts-controller
---
# This grants nothing until a RoleBinding in a tenant's namespace refers to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollouts-controller
rules:
  - apiGroups: [rollouts.example.com]
    resources: [rollouts]
    verbs: [get, list, watch]
  # Some clusters ask for the finalizers right before an owner reference may block deletion.
  - apiGroups: [rollouts.example.com]
    resources: [rollouts/status, rollouts/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollouts-home
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rollouts-namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollouts-home
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rollouts-home
subjects:
  - kind: ServiceAccount
    name: rollouts-controller
