---
# No binding names these roles, so they count only as parts of an aggregated role: ClusterRole "shipper-viewer".
# Rules from ClusterRole "shipper", for "system:serviceaccount:ops:shipper".
# This replaces ClusterRoleBinding "shipper". While that is applied, it goes on granting its rules.
# "system:serviceaccount:ops:shipper": left out, because no RoleBinding can grant them (--cluster-scoped keeps them): get, list, watch on namespaces, nodes; patch on fleets.example.com, fleets.example.com/status; get on /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    nsinformer.io/generated-for: rbacprobe-de376225bf247fed
  labels:
    nsinformer.io/part: namespaced
  name: shipper-de376225-namespaced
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
  name: shipper-de376225-namespaced
  namespace: team-a
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shipper-de376225-namespaced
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
  name: shipper-de376225-namespaced
  namespace: team-b
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shipper-de376225-namespaced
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
  name: shipper-de376225-namespaced-leases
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
  name: shipper-de376225-namespaced-leases
  namespace: ops
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shipper-de376225-namespaced-leases
subjects:
- kind: ServiceAccount
  name: shipper
  namespace: ops
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    nsinformer.io/part: home
  name: shipper-de376225-namespaced-home
  namespace: ops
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
  resourceNames:
  - shipper-token
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    nsinformer.io/part: home
  name: shipper-de376225-namespaced-home
  namespace: ops
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shipper-de376225-namespaced-home
subjects:
- kind: ServiceAccount
  name: shipper
  namespace: ops
