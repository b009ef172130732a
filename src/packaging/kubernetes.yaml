# Two replicas of feederd, for trainers anywhere in the cluster. docs/containers.md has the steps. It
# needs the Secrets feederd-key and feederd-clients, and a PersistentVolumeClaim training-data.
apiVersion: v1
kind: ConfigMap
metadata:
  name: feederd
data:
  feederd.yaml: |
    server:
      listen:
        - ipc://${XDG_RUNTIME_DIR}/feederd.sock # for feederctl, in the pod
        - tcp://${POD_IP}:7470
      metrics: ${POD_IP}:9470
      secret_key_file: ${SECRETS}/key/server.key
      authorized_keys: ${SECRETS}/clients
    datasets:
      films:
        kind: interactions
        path: ${DATA}/ratings.csv
---
# Each replica gets a name of its own, such as feederd-0.feederd. Give trainers both names.
apiVersion: v1
kind: Service
metadata:
  name: feederd
spec:
  clusterIP: None
  selector: {app: feederd}
  ports:
    - {name: batches, port: 7470}
    - {name: metrics, port: 9470}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: feederd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: feederd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: feederd
spec:
  serviceName: feederd
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: feederd}
  template:
    metadata:
      labels: {app: feederd}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        runAsGroup: 7470
        fsGroup: 7470
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: feederd
          image: feederd:0.1.0 # put your registry before this
          env:
            - {name: DATA, value: /data}
            - {name: SECRETS, value: /secrets}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: batches, containerPort: 7470}
            - {name: metrics, containerPort: 9470}
          # /livez answers while datasets are being indexed, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          # threads follows the CPU limit. The memory limit also covers the cached pages of indexes.
          resources:
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/feederd, readOnly: true}
            - {name: key, mountPath: /secrets/key, readOnly: true}
            - {name: clients, mountPath: /secrets/clients, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
            - {name: cache, mountPath: /var/cache/feederd}
            - {name: run, mountPath: /run/feederd}
      volumes:
        - {name: config, configMap: {name: feederd}}
        - {name: key, secret: {secretName: feederd-key, defaultMode: 0440}}
        - {name: clients, secret: {secretName: feederd-clients}}
        - {name: data, persistentVolumeClaim: {claimName: training-data, readOnly: true}}
        - {name: run, emptyDir: {}}
  # The cache outlives the pod, as it holds the older versions that checkpoints refer to.
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
