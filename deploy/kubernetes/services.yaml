apiVersion: v1
kind: Service
metadata:
  name: tokenserve
  labels: {app.kubernetes.io/name: tokenserve}
spec:
  selector: {app.kubernetes.io/name: tokenserve}
  ports:
    - {name: http, port: 8000, targetPort: http, appProtocol: http}
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
---
# This name resolves to every ready pod. Through the Service above, a gRPC client's one connection reaches one pod.
apiVersion: v1
kind: Service
metadata:
  name: tokenserve-pods
  labels: {app.kubernetes.io/name: tokenserve}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tokenserve}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: metrics, port: 9464, targetPort: metrics, appProtocol: http}
