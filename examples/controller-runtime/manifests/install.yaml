# The operator as a cluster-wide install. "rbacprobe convert" turns it into one with RoleBindings.
apiVersion: v1
kind: Namespace
metadata: {name: signer}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: signer, namespace: signer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: signer}
rules:
  - {apiGroups: [signer.example.com], resources: [signatures], verbs: [list, watch, update]}
  - {apiGroups: [signer.example.com], resources: [signatures/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: signer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: signer}
subjects:
  - {kind: ServiceAccount, name: signer, namespace: signer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: signer-home, namespace: signer}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: signer-home, namespace: signer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: signer-home}
subjects:
  - {kind: ServiceAccount, name: signer, namespace: signer}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: signer, namespace: signer}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: signer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: signer}
    spec:
      serviceAccountName: signer
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: signer:dev
          args: ["--probes=:8081"]
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
