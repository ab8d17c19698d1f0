# One study on the Dask operator, which removes the cluster when the driver has ended.
# Set the image, the workflow's name and the store; docs/clusters.md makes the secrets and the files.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: ridgemc
spec:
  job:
    spec:
      restartPolicy: Never         # with restarts a driver never fails, and keeps its workers for ever
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000              # root owns a secret's files, so the pod's group must read them
      automountServiceAccountToken: false
      containers:
        - name: driver
          image: &image REGISTRY/ridgemc:TAG
          command: [ridgemc, run, /study/relu.toml]
          args: [--cluster=/study/profile.toml, "--store=s3://BUCKET/relu.zarr"]
          envFrom:
            - secretRef: {name: ridgemc-s3}
          resources:
            requests: {cpu: "1", memory: 4Gi}
          volumeMounts:
            - &keys {name: tls, mountPath: /tls, readOnly: true}
            - {name: study, mountPath: /study, readOnly: true}
      volumes:
        - &secret {name: tls, secret: {secretName: ridgemc-tls, defaultMode: 0440}}
        - {name: study, configMap: {name: ridgemc-study}}
  cluster:
    spec:
      scheduler:
        spec:
          securityContext: *user
          automountServiceAccountToken: false
          containers:
            - name: scheduler
              image: *image
              command: [dask, scheduler]
              args:
                - --protocol=tls
                - --port=8786
                - --preload=ridgemc.clusters.tls
                - --dashboard-address=127.0.0.1:8787
                - --tls-ca-file=/tls/tls.crt
                - --tls-cert=/tls/tls.crt
                - --tls-key=/tls/tls.key
              env:
                - {name: DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES, value: "10"}
              ports:
                - {name: tcp-comm, containerPort: 8786}
              readinessProbe:
                tcpSocket: {port: tcp-comm}
              resources:
                requests: {cpu: "1", memory: 2Gi}
              volumeMounts: [*keys]
          volumes: [*secret]
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: ridgemc
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
      worker:
        replicas: 8
        spec:
          securityContext: *user
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: *image
              command: [dask, worker, "tls://ridgemc-scheduler:8786"]
              args:
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=2
                - --preload=ridgemc.clusters.tls
                - --preload-nanny=ridgemc.clusters.tls
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
                - --tls-ca-file=/tls/tls.crt
                - --tls-cert=/tls/tls.crt
                - --tls-key=/tls/tls.key
              resources:
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts: [*keys]
          volumes: [*secret]
