# Rules from ClusterRole "shipper", for "system:serviceaccount:ops:shipper".
# This replaces ClusterRoleBinding "shipper". While that is applied, the rules hold in every namespace.
# In its home namespace "ops" the controller gets only Leases. Select that too if it reads settings there.
# Left out, because no RoleBinding can grant them (--cluster-scoped adds a ClusterRoleBinding): get, list, watch on namespaces, nodes; patch on fleets.example.com, fleets.example.com/status; get on /metrics.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    nsinformer.io/part: namespaced
  name: shipper-namespaced
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - watch
- apiGroups:
  - ""
  resourceNames:
  - shipper-token
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - apps
  resources:
  - deployments
  - deployments/scale
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    nsinformer.io/part: namespaced
  name: shipper-namespaced
  namespace: team-a
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shipper-namespaced
subjects:
- kind: ServiceAccount
  name: shipper
  namespace: ops
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    nsinformer.io/part: namespaced
  name: shipper-namespaced
  namespace: team-b
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shipper-namespaced
subjects:
- kind: ServiceAccount
  name: shipper
  namespace: ops
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    nsinformer.io/part: leases
  name: shipper-namespaced-leases
  namespace: ops
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    nsinformer.io/part: leases
  name: shipper-namespaced-leases
  namespace: ops
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shipper-namespaced-leases
subjects:
- kind: ServiceAccount
  name: shipper
  namespace: ops
