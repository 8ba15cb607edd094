# The binder runs apart from the controller. If the controller may create Pods or read Secrets
# at home, it could otherwise take the binder's token and bind itself anywhere.
apiVersion: v1
kind: Namespace
metadata:
  name: my-controller-binder
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: my-controller-binder
  namespace: my-controller-binder
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: my-controller-binder
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # RBAC cannot limit "create" to a name, but it does limit which role the binder may bind.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [my-controller, my-controller-rbacprobe-bridge]
    verbs: [update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [my-controller]
    verbs: [get, bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: my-controller-binder
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: my-controller-binder}
subjects:
  - {kind: ServiceAccount, name: my-controller-binder, namespace: my-controller-binder}
---
# The binder writes the list of bound namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: my-controller-namespaces-writer
  namespace: my-controller-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [my-controller-namespaces]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: my-controller-namespaces-writer
  namespace: my-controller-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: my-controller-namespaces-writer}
subjects:
  - {kind: ServiceAccount, name: my-controller-binder, namespace: my-controller-binder}
---
# The controller reads it, with --namespaces-configmap=my-controller-namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: my-controller-namespaces-reader
  namespace: my-controller-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [my-controller-namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: my-controller-namespaces-reader
  namespace: my-controller-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: my-controller-namespaces-reader}
subjects:
  - {kind: ServiceAccount, name: my-controller, namespace: my-controller-system}
