# A controller installed the usual way, with a ClusterRoleBinding.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.example.com
spec:
  group: example.com
  scope: Cluster
  names: {kind: Fleet, plural: fleets}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shipper, namespace: ops}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shipper
  namespace: ops # stamped on by a template
rules:
- apiGroups: [""]
  resources: [configmaps, nodes, namespaces]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments, deployments/scale]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [shipper-token]
  verbs: [get]
- apiGroups: [example.com]
  resources: [fleets, fleets/status]
  verbs: [patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shipper-viewer
rules:
- apiGroups: [example.com]
  resources: [ships]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shipper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shipper}
subjects:
- {kind: ServiceAccount, name: shipper, namespace: ops}
