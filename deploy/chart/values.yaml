# A release needs a namespace of its own. docs/kubernetes.md is the guide.

# The controller's config.toml.
config: ""

imagePullSecrets: []

# Secrets are named here, never written here.
secrets:
  # Has FARM_TOKEN. Made at install when empty.
  token: ""
  # Has tls.crt, tls.key and ca.crt. Made at install when empty.
  tls: ""
  # Has GITHUB_TOKEN or GITHUB_APP_ID, and may have GITHUB_WEBHOOK_SECRET.
  github: ""
  # Has the App's private-key.pem.
  githubAppKey: ""
  # Has FARM_DATABASE_URL, for PostgreSQL.
  database: ""
  # Has FARM_BLOBS_URL and the AWS_* variables, for S3.
  blobs: ""
  # Has FARM_AGENT_TOKEN, for agents outside the cluster.
  agentToken: ""

controller:
  image: kernelfarm-controller:0.1.0
  # More than one needs secrets.database and secrets.blobs.
  replicas: 1
  # Further names and addresses for the certificate that is made at install.
  hosts: []
  serviceType: ClusterIP
  # Git mirrors and, without PostgreSQL and S3, all state.
  storage: {size: 50Gi, className: ""}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 4Gi}
  env: []
  nodeSelector: {}
  tolerations: []
  # For catalogues of your own.
  volumes: []
  volumeMounts: []

agent:
  image: kernelfarm-agent:0.1.0
  # The controller's Service when empty.
  controllerUrl: ""
  # How long a pod that is deleted has to finish its jobs.
  drainSeconds: 900
  scratch: 40Gi
  # An agent runs one build for each core and each 2 GiB of its limits. These fit a node of 4 cores and 16 GB.
  resources:
    requests: {cpu: "3", memory: 11Gi}
    limits: {cpu: "4", memory: 11Gi}
  env: []

# Each is the spec of a GpuPool: `kubectl explain gpupool.spec` has the fields. Remove one with `max: 0`.
pools:
  builders:
    max: 4
    resources:
      requests: {cpu: "8", memory: 20Gi}
      limits: {cpu: "8", memory: 20Gi}
  sm89: {computeCapability: "8.9", max: 2}
  hopper: {computeCapability: "9.0", max: 2}
  sm100: {computeCapability: "10.0", max: 2}
  sm120: {computeCapability: "12.0", max: 2}

networkPolicy:
  enabled: true
  # Where agents may go beside the controller and DNS. They fetch the CuTe DSL's dependencies from PyPI. Their jobs
  # have no network in any case.
  agentEgress:
    - ports: [{port: 443}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
