apiVersion: apps/v1
kind: Deployment
metadata:
  name: tokenserve
spec:
  template:
    spec:
      containers:
        - name: tokenserve
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: tokenserve-models, readOnly: true}
