apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupools.kernelfarm.dev
spec:
  group: kernelfarm.dev
  names: {kind: GpuPool, plural: gpupools, singular: gpupool}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Capability, type: string, jsonPath: .spec.computeCapability}
        - {name: Max, type: integer, jsonPath: .spec.max}
        - {name: Pods, type: integer, jsonPath: .status.pods}
        - {name: Busy, type: integer, jsonPath: .status.busy}
        - {name: Queued, type: integer, jsonPath: .status.queued}
        - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].reason'}
        - {name: Health, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].reason'}
      schema:
        openAPIV3Schema:
          description: Agents of one kind, one pod for each GPU, that come and go with the queue.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # It is a label of the pool's pods.
                name: {type: string, maxLength: 57}
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: self.min <= self.max, message: min must not be above max}
                - rule: '!has(self.byNodeSelector) || !self.byNodeSelector || has(self.nodeSelector)'
                  message: byNodeSelector needs a nodeSelector
                - rule: '!has(self.gpuResource) || !self.gpuResource.endsWith(".shared") || has(self.sharedGpu) && self.sharedGpu'
                  message: a shared gpuResource needs sharedGpu
              properties:
                computeCapability:
                  description: Such as "9.0", as GPU Feature Discovery labels nodes. Without it, the pods only build.
                  type: string
                  pattern: '^[0-9]{1,2}\.[0-9]$'
                min: {description: Pods that stay when idle., type: integer, minimum: 0, maximum: 10000, default: 0}
                max: {description: The most pods., type: integer, minimum: 0, maximum: 10000, default: 1}
                idleSeconds:
                  description: How long a pod without work stays.
                  type: integer
                  minimum: 0
                  maximum: 31536000
                  default: 300
                trust:
                  description: A trusted pool takes merged code only.
                  type: string
                  enum: [trusted, untrusted]
                  default: untrusted
                freshPods:
                  description: Each job of unmerged code gets a pod that is removed afterwards.
                  type: boolean
                sharedGpu:
                  description: Allows nodes that slice their GPUs by time. The pool then times nothing.
                  type: boolean
                gpuResource:
                  description: Instead of nvidia.com/gpu, such as nvidia.com/gpu.shared or nvidia.com/mig-1g.10gb.
                  type: string
                byNodeSelector:
                  description: The nodeSelector alone places its pods, since autoscalers do not know GPU Feature Discovery's labels.
                  type: boolean
                image: {description: Instead of the chart's agent image., type: string}
                runtimeClassName: {description: Such as nvidia or kata., type: string}
                args:
                  description: Further flags for farm-agent.
                  type: array
                  items: {type: string}
                nodeSelector:
                  description: Further labels of its nodes. They must leave one model of GPU.
                  type: object
                  additionalProperties: {type: string}
                tolerations:
                  description: Beside the one for nvidia.com/gpu.
                  type: array
                  items:
                    type: object
                    properties:
                      key: {type: string}
                      operator: {type: string}
                      value: {type: string}
                      effect: {type: string}
                      tolerationSeconds: {type: integer, format: int64}
                resources:
                  description: Instead of the chart's. The GPU is added.
                  type: object
                  properties:
                    requests: &quantities
                      type: object
                      additionalProperties: {x-kubernetes-int-or-string: true}
                    limits: *quantities
            status:
              type: object
              properties:
                pods: {type: integer}
                agents: {description: Pods whose agent takes jobs., type: integer}
                busy: {type: integer}
                queued: {description: Jobs that wait for this pool., type: integer}
                conditions:
                  description: Available, when runs count on the pool. Degraded, when its GPU or its sandbox cannot be used.
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
