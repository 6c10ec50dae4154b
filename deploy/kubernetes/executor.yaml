apiVersion: apps/v1
kind: Deployment
metadata: {name: pipeproof-executor}
spec:
  replicas: 2
  selector:
    matchLabels: {app: pipeproof-executor}
  template:
    metadata:
      labels: {app: pipeproof-executor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pod's first process then reaps the orphans that tools leave, which Pipeproof does not.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 90
      # A privileged pod that runs strangers' code belongs on nodes that run nothing else.
      nodeSelector: {pipeproof/sandboxes: "true"}
      tolerations: [{key: pipeproof/sandboxes, operator: Exists}]
      containers:
        - name: executor
          image: pipeproof-sandbox
          ports: [{name: http, containerPort: 8081}]
          envFrom:
            - secretRef: {name: pipeproof-executor}
          env:
            - {name: PIPEPROOF_SANDBOX_JOBS, value: "2"}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: "4", memory: 16Gi, ephemeral-storage: 60Gi}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/pipeproof}
      volumes:
        - {name: cache, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: pipeproof-executor}
spec:
  selector: {app: pipeproof-executor}
  ports: [{name: http, port: 8081, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: pipeproof-executor}
spec:
  podSelector:
    matchLabels: {app: pipeproof-executor}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: pipeproof}
