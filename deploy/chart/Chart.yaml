apiVersion: v2
name: kernelfarm
description: A GPU regression farm for CUDA header libraries
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
