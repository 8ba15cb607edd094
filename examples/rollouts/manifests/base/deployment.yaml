apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollouts-controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rollouts-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollouts-controller
    spec:
      serviceAccountName: rollouts-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: rollouts-controller:dev
          args:
            - --namespaces-configmap=rollouts-namespaces
            - --namespace-share-group=rollouts-controller
            - --listen=:8080
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
