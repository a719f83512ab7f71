apiVersion: apps/v1
kind: Deployment
metadata:
  name: tokenserve
  labels: {app.kubernetes.io/name: tokenserve}
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: tokenserve}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tokenserve}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # The links to our own Services would be variables named TOKENSERVE_*.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tokenserve}
      containers:
        - name: tokenserve
          image: tokenserve
          args: [serve, --config, /etc/tokenserve/config/tokenserve.toml]
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            # A worker under overload may take 1 GB, and a reload briefly holds the old vocabularies and the new.
            limits: {memory: 1536Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Whole folders, since Kubernetes never updates a file that is mounted with subPath.
          volumeMounts:
            - {name: config, mountPath: /etc/tokenserve/config, readOnly: true}
            - {name: keys, mountPath: /etc/tokenserve/keys, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tokenserve}
        - name: keys
          secret: {secretName: tokenserve-keys}
