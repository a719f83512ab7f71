apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tokenserve
  labels: {app.kubernetes.io/name: tokenserve}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tokenserve}
