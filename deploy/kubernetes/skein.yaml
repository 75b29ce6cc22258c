# One broker of three nodes. docs/deploying.md has the two secrets that it needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: skein
data:
  skein.yaml: |
    brokerName: skein
    transportConnectors:
      - name: openwire
        uri: tcp://0.0.0.0:61616
      - name: stomp
        uri: stomp://0.0.0.0:61613
    systemUsage:
      memoryUsage: 256mb
      storeUsage: 14gb
      tempUsage: 2gb
    plugins:
      simpleAuthenticationPlugin:
        users:
          - username: ${SKEIN_USER}
            password: ${SKEIN_PASSWORD}
            groups: admins
---
# Nodes must find one another before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: skein-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: skein}
  ports:
    - {name: gossip, port: 7946}
    - {name: gossip-udp, port: 7946, protocol: UDP}
    - {name: raft, port: 7947}
    - {name: admin, port: 8161}
---
# For clients. The master's "follow" container adds its pod's name to this selector.
apiVersion: v1
kind: Service
metadata:
  name: skein
spec:
  selector: {app.kubernetes.io/name: skein}
  ports:
    - {name: openwire, port: 61616}
    - {name: stomp, port: 61613}
    - {name: admin, port: 8161}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skein
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skein
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [skein]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skein
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skein}
subjects:
  - {kind: ServiceAccount, name: skein}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: skein
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: skein}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skein
spec:
  serviceName: skein-nodes
  replicas: 3
  podManagementPolicy: Parallel # the first election needs all three
  minReadySeconds: 20 # time for a restarted slave to catch up before the next node stops
  selector:
    matchLabels: {app.kubernetes.io/name: skein}
  template:
    metadata:
      labels: {app.kubernetes.io/name: skein}
    spec:
      serviceAccountName: skein
      enableServiceLinks: false # they would be SKEIN_* variables
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: skein}
      containers:
        - name: skein
          image: localhost/skein
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --node=$(POD_NAME)
            - --gossip=0.0.0.0:7946
            - --gossip-advertise=$(POD_IP):7946
            - --raft=0.0.0.0:7947
            - --raft-advertise=$(POD_IP):7947
            - --join=skein-0.skein-nodes:7946,skein-1.skein-nodes:7946,skein-2.skein-nodes:7946
            - --replicas=3
            - --cluster-tls=/etc/skein-tls
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: SKEIN_PASSWORD
              valueFrom: {secretKeyRef: {name: skein-admin, key: password}}
          ports:
            - {name: openwire, containerPort: 61616}
            - {name: stomp, containerPort: 61613}
            - {name: admin, containerPort: 8161}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: raft, containerPort: 7947}
          # /readyz is true on the master alone: as a probe it would stop a rolling
          # update at the first slave, and use up the disruption budget.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/skein}
            - {name: config, mountPath: /etc/skein, readOnly: true}
            - {name: tls, mountPath: /etc/skein-tls, readOnly: true}
        - name: follow
          image: localhost/skein
          imagePullPolicy: IfNotPresent
          args: [follow, --service=skein, --pod=$(POD_NAME)]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: skein}
        - name: tls
          secret: {secretName: skein-tls, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
