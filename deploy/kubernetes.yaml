# Replicas that share a bucket and no volume. Build the image, push it to your registry, and name
# it and your bucket below. Then:
#   kubectl create secret generic separatrix --from-file=api-key --from-file=predict-key
#   kubectl create secret generic separatrix-bucket --from-env-file=aws.env
#   kubectl apply -f deploy/kubernetes.yaml
# aws.env sets AWS_REGION, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_ENDPOINT_URL.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: separatrix
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: separatrix }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: separatrix }
    spec:
      # Or the Service below would set SEPARATRIX_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: separatrix
          image: registry.example/separatrix:0.1.0
          ports:
            - { name: http, containerPort: 8000 }
          envFrom:
            - secretRef: { name: separatrix-bucket }
          env:
            - { name: SEPARATRIX_STORE, value: "s3://your-bucket/models" }
            - { name: SEPARATRIX_API_KEY_FILE, value: /keys/api-key }
            - { name: SEPARATRIX_PREDICT_KEY_FILE, value: /keys/predict-key }
            # Two fits of 3 GiB leave room for the server.
            - { name: SEPARATRIX_MAX_FIT_BYTES, value: "3221225472" }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 8Gi }
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Keep answering until the Service has stopped sending requests here.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: keys
          secret: { secretName: separatrix }
        - name: tmp # Uploads in progress.
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: separatrix
spec:
  selector: { app.kubernetes.io/name: separatrix }
  ports:
    - { name: http, port: 8000, targetPort: http }
