apiVersion: apps/v1
kind: Deployment
metadata:
  name: agecask
  namespace: agecask
spec:
  replicas: 1
  selector:
    matchLabels: { app: agecask }
  template:
    metadata:
      labels: { app: agecask }
    spec:
      serviceAccountName: agecask
      terminationGracePeriodSeconds: 150 # shutdown_grace, and two minutes to clean up
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        fsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agecask
          image: registry.example.com/agecask
          # Put an ingress that does TLS in front, or give --tls-cert and --tls-key in place of --allow-plain-http.
          args: [daemon, --key=/etc/agecask/runner.key, "--listen=:8420", --allow-plain-http]
          ports:
            - { name: http, containerPort: 8420 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
          envFrom:
            - secretRef: { name: agecask-environment } # AGECASK_STORE, credentials and passwords
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: key, mountPath: /etc/agecask, readOnly: true }
            - { name: staging, mountPath: /tmp }
      volumes:
        - { name: key, secret: { secretName: agecask-key, defaultMode: 0440 } }
        - { name: staging, emptyDir: {} }
