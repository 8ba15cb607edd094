apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-controller-binder
  namespace: my-controller-binder
spec:
  # Two binders with different flags would undo each other's work. While there is none, the bindings stay as they are.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: my-controller-binder
  template:
    metadata:
      labels:
        app.kubernetes.io/name: my-controller-binder
    spec:
      serviceAccountName: my-controller-binder
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bind
          image: rbacprobe
          args:
            - bind
            - --watch
            - --clusterrole=my-controller
            - --serviceaccount=my-controller-system:my-controller
            - --name=my-controller
            - --namespace-selector=example.com/my-controller=enabled
            - --publish-configmap=my-controller-system/my-controller-namespaces
            - --listen=:8080
          ports:
            - {name: health, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
