apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tokenserve
  labels: {app.kubernetes.io/name: tokenserve}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tokenserve}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
