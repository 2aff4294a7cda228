apiVersion: batch/v1
kind: CronJob
metadata:
  name: agecask
  namespace: agecask
spec:
  schedule: "*/10 * * * *" # how often to look; each agecask_schedule says when it is due
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # the next pass tries again
      template:
        spec:
          restartPolicy: Never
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
              args: [daemon, --key=/etc/agecask/runner.key, --once]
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
