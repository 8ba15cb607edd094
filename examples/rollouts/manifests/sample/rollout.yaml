apiVersion: rollouts.example.com/v1alpha1
kind: Rollout
metadata:
  name: web
spec:
  replicas: 5
  canaryService: web-canary
  steps:
    - weight: 20
    - pause: {seconds: 2}
    - weight: 60
    - pause: {} # until promoted
  template:
    spec:
      containers:
        - name: web
          image: web:v1
