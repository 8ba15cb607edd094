apiVersion: v1
kind: ConfigMap
metadata:
  name: rollouts-namespaces
data:
  # The namespaces to serve, such as "team-a, team-b". A change needs no restart.
  namespaces: "[]"
