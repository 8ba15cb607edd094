apiVersion: v1
kind: Service
metadata:
  name: web-canary
spec:
  selector:
    rollouts.example.com/rollout: web
  ports:
    - port: 80
