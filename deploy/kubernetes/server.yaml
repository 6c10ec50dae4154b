# The Secret "pipeproof" holds DATABASE_URL, PIPEPROOF_URL and PIPEPROOF_SECRET_KEY.
# The Secret "pipeproof-executor" holds PIPEPROOF_EXECUTOR_TOKEN, and any model's variables.
apiVersion: apps/v1
kind: Deployment
metadata: {name: pipeproof}
spec:
  replicas: 2
  selector:
    matchLabels: {app: pipeproof}
  template:
    metadata:
      labels: {app: pipeproof}
    spec:
      automountServiceAccountToken: false
      # Service links would set variables that begin with PIPEPROOF_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: pipeproof
          ports: [{name: http, containerPort: 8080}]
          envFrom:
            - secretRef: {name: pipeproof}
            - secretRef: {name: pipeproof-executor}
          env:
            - {name: PIPEPROOF_EXECUTOR_URL, value: "http://pipeproof-executor:8081"}
            - {name: PIPEPROOF_SANDBOX_JOBS, value: "2"}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          # A restart would not mend the database, so this probe does not ask it.
          livenessProbe:
            tcpSocket: {port: http}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/pipeproof}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: pipeproof}
spec:
  selector: {app: pipeproof}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pipeproof}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: pipeproof}
