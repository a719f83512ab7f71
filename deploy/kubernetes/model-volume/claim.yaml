apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tokenserve-models
  labels: {app.kubernetes.io/name: tokenserve}
spec:
  # Every replica reads it while another pod adds models. Add a storageClassName if the default class cannot do that.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
